//! Learns how many more tokens a model counts than we do.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;

use crate::llm::settings::TOKEN_MARGIN_MAX;

/// Smaller prompts are ignored, because the provider's fixed overhead would distort the ratio.
const PROMPT_TOKENS_MIN: u32 = 500;
/// A margin rises on one report, but falls only on this many.
const SAMPLES_MIN: usize = 16;
const SAMPLES_MAX: usize = 256;
/// A safety factor for a prompt that is worse than any seen recently.
const HEADROOM: f64 = 1.05;
/// Clients of the proxy choose model names, so their number needs a bound.
const MODELS_MAX: usize = 256;

/// For each model, the latest ratios of its count to ours.
#[derive(Default)]
pub struct Calibration(Mutex<HashMap<String, VecDeque<f64>>>);

impl Calibration {
    pub fn learn(&self, model: &str, counted: u32, reported: u32) {
        let mut models = self.0.lock();
        if counted < PROMPT_TOKENS_MIN || reported == 0 || (models.len() >= MODELS_MAX && !models.contains_key(model)) {
            return;
        }
        let ratios = models.entry(model.to_owned()).or_default();
        ratios.truncate(SAMPLES_MAX - 1);
        ratios.push_front(f64::from(reported) / f64::from(counted));
    }

    pub fn margin(&self, model: &str, first_guess: f64) -> f64 {
        let models = self.0.lock();
        let Some(ratios) = models.get(model) else { return first_guess };
        let worst = ratios.iter().copied().fold(0.0, f64::max);
        let learned = if worst > 1.0 { (worst * HEADROOM - 1.0).min(TOKEN_MARGIN_MAX) } else { 0.0 };
        if ratios.len() < SAMPLES_MIN { learned.max(first_guess) } else { learned }
    }
}
