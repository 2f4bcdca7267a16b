//! The server as a platform sees it.

mod command_line;
mod contract;
mod documented;
mod turns;
