"""The statistics behind `linbandit design`, `suggest` and `certify`: arrays in, arrays out."""
