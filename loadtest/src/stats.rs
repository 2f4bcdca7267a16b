//! Percentiles, taken from every sample.

use std::time::Duration;

#[derive(Default, Clone)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn add(&mut self, sample: Duration) {
        self.0.push(sample);
    }

    pub fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn mean_ms(&self) -> f64 {
        1e3 * self.0.iter().sum::<Duration>().as_secs_f64() / self.0.len() as f64
    }

    /// The smallest sample that this share of them does not exceed.
    pub fn percentile_ms(&mut self, percent: f64) -> f64 {
        self.0.sort_unstable();
        let rank = (percent * self.0.len() as f64 / 100.0).ceil() as usize;
        self.0.get(rank.saturating_sub(1)).map_or(f64::NAN, |sample| 1e3 * sample.as_secs_f64())
    }
}

impl FromIterator<Duration> for Samples {
    fn from_iter<I: IntoIterator<Item = Duration>>(samples: I) -> Self {
        Self(samples.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let mut samples: Samples = (1..=200).rev().map(Duration::from_secs).collect();
        assert_eq!([50.0, 99.0, 100.0].map(|percent| samples.percentile_ms(percent)), [100e3, 198e3, 200e3]);
    }
}
