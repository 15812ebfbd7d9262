//! The log as a policy sees it: terms in place of features, and actions on their Gaussian scale.

use std::ops::Range;

use super::sample::sample;
use crate::Result;
use crate::base::error::refuse;
use crate::base::ordered::in_order;
use crate::compute::{Backend, Phase};
use crate::data::{Block, Log};
use crate::model::{Bounds, Family, Terms};
use crate::options::Settings;

pub struct Steps<'a> {
    pub log: &'a Log,
    pub settings: &'a Settings,
    pub family: Family,
    pub terms: Terms,
    pub bounds: Vec<Bounds>,
    pub backend: Backend,
    /// See [`sample`].
    pub sample: Block,
}

impl<'a> Steps<'a> {
    pub fn new(log: &'a Log, settings: &'a Settings, backend: Backend) -> Result<Self> {
        // glibc returns freed blocks to the system until it has once freed a larger one. Without this,
        // every block of rows is faulted in afresh, which doubles the time of a pass.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
        let family = Family::of(log, settings)?;
        let intercept = !settings.no_intercept;
        let plain = Terms::new(&log.features, intercept, None, &[])?;
        let mut raw = sample(log, plain.len())?;
        let mut terms = plain;
        if settings.basis.is_some() {
            terms = Terms::new(&log.features, intercept, settings.basis, &raw.features)?;
            raw = sample(log, terms.len())?;
        }
        let bounds = Bounds::of(settings, log.actions.len(), &raw.actions);
        let mut steps = Self {
            log,
            settings,
            family,
            terms,
            bounds,
            backend,
            sample: Block::default(),
        };
        steps.sample = steps.prepare(raw)?;
        Ok(steps)
    }

    pub fn parts(&self) -> Vec<Range<usize>> {
        self.log
            .parts(self.terms.len(), self.backend.block_values())
    }

    /// The parts of a range of the log.
    pub fn parts_of(&self, span: &Range<usize>) -> Vec<Range<usize>> {
        let clipped = self
            .parts()
            .into_iter()
            .map(|part| part.start.max(span.start)..part.end.min(span.end));
        clipped.filter(|part| !part.is_empty()).collect()
    }

    /// Bytes of rows that may stay in memory between passes. A basis is expanded again on each
    /// pass once it outgrows both the plain features and a small allowance.
    pub fn budget(&self) -> usize {
        let budget = match self.log.options.memory {
            None if self.backend.is_hardware_gpu() => 8 * self.log.options.budget(),
            _ => self.log.options.budget() / 4 * 3,
        };
        let plain = self.log.rows() * (self.log.features.len() + 3) * size_of::<f32>();
        if self.settings.basis.is_some() {
            budget.min(plain.max(64 << 20))
        } else {
            budget
        }
    }

    pub fn read(&self, rows: Range<usize>) -> Result<Block> {
        self.prepare(self.log.read(rows)?)
    }

    pub fn prepare(&self, mut block: Block) -> Result<Block> {
        block.features = self.terms.expand(block.features);
        for (index, (action, bounds)) in block
            .actions
            .iter_mut()
            .zip(self.bounds.iter().cycle())
            .enumerate()
        {
            if bounds.squashed && bounds.excludes(*action) {
                let (name, row) = (
                    &self.log.actions[index % self.bounds.len()].name,
                    block.positions[index / self.bounds.len()],
                );
                refuse!(
                    Input,
                    "{name} is {action} in row {row}, outside the bounds {},{} that tanh squashes into. Check --bounds",
                    bounds.low,
                    bounds.high
                );
            }
            *action = bounds.latent(*action);
        }
        Ok(block)
    }

    /// A block's terms and then its actions, as the moments kernel takes them.
    pub fn tables<'b>(&self, block: &'b Block) -> [(&'b [f64], usize); 2] {
        [
            (&block.features, self.terms.len()),
            (&block.actions, self.log.actions.len()),
        ]
    }

    /// Reads the log once, on all cores, and hands on each part's result in order.
    pub fn pass<T: Send>(
        &self,
        stage: &str,
        at_once: usize,
        map: impl Fn(Block) -> Result<T> + Sync,
        take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let Backend {
            monitor, counters, ..
        } = &self.backend;
        monitor.begin(stage, Some(self.log.rows() as u64));
        let map_part = |part: &Range<usize>| {
            monitor.check()?;
            let mapped = map(counters.time_shared(Phase::Reading, || self.log.read(part.clone()))?);
            monitor.advance(part.len());
            mapped
        };
        in_order(&self.parts(), at_once, map_part, take)
    }
}
