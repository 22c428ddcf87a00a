//! An hour of seconds, in bounded memory.

use std::collections::VecDeque;

use crate::report::Second;

const HOUR_MS: u64 = 3_600_000;

/// One second of the rows that were busy in it, each with its position.
type Frame = Box<[(usize, Second)]>;

pub(super) struct History {
    frames: VecDeque<(u64, Frame)>,
    len: usize,
    capacity: usize,
}

impl History {
    pub(super) fn new(capacity: usize) -> Self {
        Self { frames: VecDeque::new(), len: 0, capacity }
    }

    pub(super) fn push(&mut self, time_ms: u64, frame: Frame) {
        self.len += frame.len();
        self.frames.push_back((time_ms, frame));
        while let Some((_, oldest)) = (self.frames)
            .pop_front_if(|(then, _)| self.len > self.capacity || time_ms - *then >= HOUR_MS)
        {
            self.len -= oldest.len();
        }
    }

    pub(super) fn since(&self, time_ms: u64) -> impl Iterator<Item = (usize, &Second)> {
        let first = self.frames.partition_point(|(then, _)| *then < time_ms);
        let seconds = self.frames.range(first..).flat_map(|(_, frame)| frame);
        seconds.map(|(position, second)| (*position, second))
    }
}
