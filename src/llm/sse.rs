//! The data of server-sent events. No provider needs their other fields.

/// Takes bytes cut anywhere, and gives whole events.
#[derive(Default)]
pub struct Splitter {
    line: Vec<u8>,
    data: Option<String>,
    after_carriage_return: bool,
}

impl Splitter {
    /// The data of each event that `bytes` completes.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut events = Vec::new();
        for &byte in bytes {
            match byte {
                b'\n' if self.after_carriage_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
            self.after_carriage_return = byte == b'\r';
        }
        events
    }

    /// The last event, from a server that closes without a blank line.
    pub fn finish(&mut self) -> Option<String> {
        self.end_line().or_else(|| self.data.take())
    }

    fn end_line(&mut self) -> Option<String> {
        if self.line.is_empty() {
            return self.data.take();
        }
        if let Some(value) = String::from_utf8_lossy(&self.line).trim_start_matches('\u{feff}').strip_prefix("data:") {
            let value = value.strip_prefix(' ').unwrap_or(value);
            match &mut self.data {
                Some(data) => data.extend(["\n", value]),
                None => self.data = Some(value.to_owned()),
            }
        }
        self.line.clear();
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_cut() {
        let stream = "\u{feff}data: été\r\n\r\n: ping\n\nevent: x\ndata:a\r\ndata: b\r\rdata: last".as_bytes();
        for size in 1..=stream.len() {
            let mut splitter = Splitter::default();
            let mut events: Vec<_> = stream.chunks(size).flat_map(|bytes| splitter.push(bytes)).collect();
            events.extend(splitter.finish());
            assert_eq!(events, ["été", "a\nb", "last"], "in pieces of {size}");
        }
    }
}
