//! The `callmem` command.

fn main() {}
