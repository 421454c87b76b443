//! Whole policies, against plain versions of them.

mod catalogue;
