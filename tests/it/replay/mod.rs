//! `callmem replay`, as a process.

mod compare;
