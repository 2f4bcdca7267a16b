//! The server as a platform sees it.

mod contract;
