//! The life of a call: its start, its turns and updates, and its end on request or by idle time-out.

mod ending;
mod start;
mod sweeper;
mod turns;

pub use ending::{CallEnder, CallReport, Hangup};
pub use sweeper::Sweeper;
pub use turns::{AnsweredTurn, CallService, CallView};
