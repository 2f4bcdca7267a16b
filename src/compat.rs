//! The released names of public items that have since been renamed or moved. New code must not use them.

pub mod call {
    use crate::call::{Call, Error, Guards, Ingested, SignalKind, Turn};
    use crate::prompt::ToolCall;

    #[doc(hidden)]
    pub type Heard = Ingested;

    impl Call {
        #[doc(hidden)]
        pub fn hear(&mut self, turn: Turn) -> Result<Ingested, Error> {
            self.ingest(turn)
        }
    }

    impl Guards {
        #[doc(hidden)]
        pub fn objections(&self, calls: &[ToolCall]) -> Vec<Option<SignalKind>> {
            self.violations(calls)
        }
    }
}

pub mod llm {
    #[doc(hidden)]
    pub use crate::llm::AttemptResult as Outcome;
}

pub mod text {
    #[doc(hidden)]
    pub use crate::similarity::share_most_words as overlaps;
}
