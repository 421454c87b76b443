"""The rules behind `linbandit_fast.testing`, one file for each kind of plugin."""
