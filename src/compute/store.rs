//! Prepared rows, for the repeated passes of an optimiser. They stay on this machine, or with the
//! workers that hold the log.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::executor::{Executor, Venue};
use super::rows::{Layout, Pass, Rows};
use super::shelf::{Precision, Shelf, added};
use super::statistic::Preparation;

use crate::Result;
use crate::base::remote::{Desk, Errand, Parcel, Ticket, at_once, errand};
use crate::data::{Afar, Selection};

/// Fewer rows than this do not pay for a kernel's set-up.
const LEAST_PART_ROWS: usize = 256;

pub struct Store<'a> {
    pub layout: Layout,
    pub executor: Executor<'a>,
    preparation: Arc<dyn Preparation>,
    place: Place<'a>,
}

enum Place<'a> {
    Here(Box<Shelf>),
    Afar(Result<Spread<'a>>),
}

/// Rows that lie with workers.
struct Spread<'a> {
    afar: &'a Afar,
    preparation: Parcel,
    /// Each seat's rows and budget. A worker makes its shelf of that.
    shelves: Vec<(usize, Parcel)>,
}

impl<'a> Executor<'a> {
    /// Some of the log's rows. `budget` is the number of bytes that a machine may keep between passes.
    pub fn store(
        &self,
        preparation: Arc<dyn Preparation>,
        rows: &Selection,
        budget: usize,
    ) -> Store<'a> {
        Store::new(self, preparation, None, rows, budget)
    }

    /// Rows that stand for the log and are already in memory, such as a sample or its distinct
    /// rows.
    pub fn store_given(&self, preparation: Arc<dyn Preparation>, rows: Rows<f64>) -> Store<'a> {
        let part_rows = self.capacity().block_values / preparation.layout().row_values();
        let parts = Selection::of(0..rows.len()).cut_at_multiples(part_rows.max(LEAST_PART_ROWS));
        Store::of_parts(self, preparation, parts, Some(rows), usize::MAX)
    }
}

impl<'a> Store<'a> {
    /// `sent` is the preparation, if workers already have it.
    fn new(
        executor: &Executor<'a>,
        preparation: Arc<dyn Preparation>,
        sent: Option<Parcel>,
        rows: &Selection,
        budget: usize,
    ) -> Self {
        let Some(afar) = &executor.log.afar else {
            return Self::of_parts(executor, preparation, executor.parts(rows), None, budget);
        };
        let sent = sent.map_or_else(|| Parcel::new(&preparation), Ok);
        Self {
            layout: preparation.layout(),
            executor: executor.clone(),
            place: Place::Afar(sent.and_then(|sent| Spread::new(afar, sent, rows, budget))),
            preparation,
        }
    }

    pub(super) fn of_parts(
        executor: &Executor<'a>,
        preparation: Arc<dyn Preparation>,
        parts: Vec<Selection>,
        given: Option<Rows<f64>>,
        budget: usize,
    ) -> Self {
        Self {
            layout: preparation.layout(),
            executor: executor.clone(),
            place: Place::Here(Box::new(Shelf::new(
                &executor.backend,
                preparation.clone(),
                parts,
                given,
                budget,
            ))),
            preparation,
        }
    }

    /// Other rows of the log, prepared alike, for a single pass.
    pub fn streaming(&self, rows: &Selection) -> Self {
        let sent = match &self.place {
            Place::Afar(Ok(spread)) => Some(spread.preparation.clone()),
            _ => None,
        };
        let mut other = Self::new(&self.executor, self.preparation.clone(), sent, rows, 0);
        if let (Place::Here(own), Place::Here(theirs)) = (&self.place, &mut other.place) {
            theirs.projection = own.projection.clone();
        }
        other
    }

    /// The pass's results, member after member, summed over all rows.
    pub fn reduce(&self, pass: Pass, precision: Precision) -> Result<Vec<f64>> {
        let question = match pass {
            Pass::Gradient { anchor, steps } => {
                Question::Gradient(anchor.into(), steps.into(), precision)
            }
            Pass::Information { points } => Question::Information(points.into(), precision),
        };
        self.ask(
            question,
            pass.members(self.layout) * pass.stride(self.layout),
        )
    }

    /// The steps with this label, or all of them.
    pub fn count(&self, only: Option<u32>) -> Result<f64> {
        Ok(self.ask(Question::Count(only), 1)?[0])
    }

    fn ask(&self, question: Question, values: usize) -> Result<Vec<f64>> {
        match &self.place {
            Place::Here(shelf) => question.put_to(shelf, &self.executor),
            Place::Afar(spread) => {
                let sums = spread
                    .as_ref()
                    .map_err(Clone::clone)?
                    .ask(&self.executor, &question)?;
                Ok(added(sums.into_iter(), values))
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Question<'a> {
    Gradient(Cow<'a, [f64]>, Cow<'a, [f64]>, Precision),
    Information(Cow<'a, [f64]>, Precision),
    Count(Option<u32>),
}

impl Question<'_> {
    fn put_to(&self, shelf: &Shelf, executor: &Executor) -> Result<Vec<f64>> {
        match self {
            Self::Gradient(anchor, steps, precision) => {
                shelf.reduce(executor, Pass::Gradient { anchor, steps }, *precision)
            }
            Self::Information(points, precision) => {
                shelf.reduce(executor, Pass::Information { points }, *precision)
            }
            Self::Count(only) => Ok(vec![shelf.count(executor, *only)?]),
        }
    }

    fn label(&self) -> &'static str {
        match self {
            Self::Gradient(..) => "gradients",
            Self::Information(..) => "information",
            Self::Count(_) => "counting steps",
        }
    }

    fn to_static(&self) -> Question<'static> {
        let own = |values: &[f64]| Cow::Owned(values.to_vec());
        match self {
            Self::Gradient(anchor, steps, precision) => {
                Question::Gradient(own(anchor), own(steps), *precision)
            }
            Self::Information(points, precision) => Question::Information(own(points), *precision),
            Self::Count(only) => Question::Count(*only),
        }
    }
}

impl<'a> Spread<'a> {
    fn new(afar: &'a Afar, preparation: Parcel, rows: &Selection, budget: usize) -> Result<Self> {
        let mut by_seat = vec![Vec::new(); afar.link.seats()];
        for (seat, own) in afar.placement.split(rows) {
            by_seat[seat].push(own);
        }
        let shelves = by_seat
            .iter()
            .enumerate()
            .filter(|(_, own)| !own.is_empty());
        let shelves = shelves.map(|(seat, own)| Ok((seat, Parcel::new(&(own, budget))?)));
        Ok(Self {
            afar,
            preparation,
            shelves: shelves.collect::<Result<_>>()?,
        })
    }

    fn ask(&self, executor: &Executor, question: &Question) -> Result<Vec<Vec<f64>>> {
        let Afar { link, log, .. } = self.afar;
        let shared = Arc::new(question.to_static());
        at_once(&self.shelves, |(seat, shelf)| {
            let asking = Asking {
                venue: executor.venue(self.afar),
                preparation: self.preparation.ticket,
                shelf: shelf.ticket,
                question: shared.clone(),
            };
            link.send(
                *seat,
                question.label(),
                &asking,
                &[log, &self.preparation, shelf],
            )
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Asking {
    venue: Venue,
    preparation: Ticket,
    shelf: Ticket,
    question: Arc<Question<'static>>,
}

errand!(Asking);

impl Errand for Asking {
    type Reply = Vec<f64>;

    fn run(self, desk: &Desk) -> Result<Vec<f64>> {
        self.venue.enter(desk, |executor| {
            let preparation = desk.unpack(self.preparation, Ok::<Arc<dyn Preparation>, _>)?;
            let shelf = desk.unpack(self.shelf, |(rows, budget): (Vec<Selection>, usize)| {
                let parts = rows.iter().flat_map(|own| executor.parts(own)).collect();
                Ok(Shelf::new(
                    &executor.backend,
                    (*preparation).clone(),
                    parts,
                    None,
                    budget,
                ))
            })?;
            self.question.put_to(&shelf, executor)
        })
    }
}
