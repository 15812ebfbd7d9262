//! Concatenates frames: the episodes of one file, or the shards of one log.

use std::collections::{HashMap, HashSet};

use super::frame::{Caution, Frame};
use super::reader::Reader;
use crate::Result;
use crate::base::error::refuse;
use crate::base::message::Message;
use crate::data::formats::array::Kind;
use crate::data::formats::builder::to_text;
use crate::data::formats::contents::Origin;
use crate::data::formats::context::Roles;
use crate::data::formats::entry::{Content, EMPTY, Entry, Failure, RAGGED};
use crate::data::formats::memory::gaps;
use crate::data::formats::progress::map_with_progress;
use crate::data::formats::stack::{Piece, stack};

pub const ALIAS: &str = "another name for a feature, which is not read twice";

/// One of the frames to be joined.
pub struct Part {
    /// The file or episode, for messages.
    pub place: String,
    pub steps: usize,
    pub frame: Frame,
}

impl Part {
    pub fn episode(place: String, steps: usize, mut frame: Frame) -> Self {
        frame.drop_final_state(steps);
        frame.episode_starts = Some(vec![0]);
        Self {
            place,
            steps,
            frame,
        }
    }

    /// Makes a part whose first step begins an episode, and whose marks may begin more.
    pub fn segment(place: String, steps: usize, mut frame: Frame) -> Self {
        frame.drop_final_state(steps);
        frame.breaks.insert(0, 0);
        Self {
            place,
            steps,
            frame,
        }
    }
}

/// There must be at least one part. The whole takes its layout from the first part that has steps.
pub fn join(parts: &[Part], reader: &Reader) -> Result<Frame> {
    let first = parts
        .iter()
        .find(|part| part.steps > 0)
        .unwrap_or(&parts[0]);
    check_shifts(parts, first, reader)?;
    let mut whole = Frame {
        features: first.frame.features.clone(),
        actions: first.frame.actions.clone(),
        discrete: first.frame.discrete,
        bounds: first.frame.bounds.clone(),
        shift: first.frame.shift,
        is_table: first.frame.is_table,
        ..Frame::new(first.frame.layout, join_entries(parts, reader)?)
    };
    let mut listed = HashSet::new();
    let mut offset = 0;
    for part in parts {
        let frame = &part.frame;
        whole.shard_starts.push(offset);
        let inner_starts = frame.shard_starts.iter().filter(|&&row| row > 0);
        whole
            .shard_starts
            .extend(inner_starts.map(|row| offset + row));
        whole.origins.extend(origins(part, offset));
        let breaks = frame.episode_starts.as_ref().unwrap_or(&frame.breaks);
        whole.breaks.extend(breaks.iter().map(|row| offset + row));
        let left_out = frame.left_out.iter();
        let unlisted = left_out.filter(|item| listed.insert((&item.name, &item.reason)));
        whole.left_out.extend(unlisted.cloned());
        for caution in &frame.cautions {
            whole.caution(caution.clone());
        }
        whole.is_partitioned |= frame.is_partitioned;
        offset += part.steps;
    }
    // Some episodes open with zeros by chance.
    let is_in_all = |caution: &Caution| {
        parts
            .iter()
            .all(|part| part.frame.cautions.contains(caution))
    };
    whole
        .cautions
        .retain(|caution| *caution != Caution::OpensWithZeros || is_in_all(caution));
    if parts.iter().all(|part| part.frame.episode_starts.is_some()) {
        whole.episode_starts = Some(std::mem::take(&mut whole.breaks));
    }
    Ok(whole)
}

fn check_shifts(parts: &[Part], first: &Part, reader: &Reader) -> Result<()> {
    let differs = |part: &&Part| part.steps > 0 && part.frame.shift != first.frame.shift;
    if let (Some(other), None) = (parts.iter().find(differs), reader.options.shift) {
        refuse!(
            Input,
            "only one of {} and {} begins with a dummy action. Pass [--shift 1] if each action is \
             stored one row late, or else [--shift 0]",
            first.place,
            other.place
        );
    }
    Ok(())
}

fn origins(part: &Part, offset: usize) -> impl Iterator<Item = Origin> {
    let opening = Origin {
        first_row: 0,
        place: String::new(),
        line: None,
    };
    let origins = std::iter::once(opening).chain(part.frame.origins.iter().cloned());
    origins.map(move |origin| Origin {
        first_row: offset + origin.first_row,
        place: format!("{} {}", part.place, origin.place)
            .trim_end()
            .to_owned(),
        line: origin.line,
    })
}

/// The entries of one name, each with its part.
type SameName<'a> = Vec<(&'a Part, &'a Entry)>;

fn join_entries(parts: &[Part], reader: &Reader) -> Result<Vec<Entry>> {
    // Parts without steps are ignored, unless no part has any.
    let mut filled: Vec<&Part> = parts.iter().filter(|part| part.steps > 0).collect();
    if filled.is_empty() {
        filled.push(&parts[0]);
    }
    let mut positions: HashMap<&str, usize> = HashMap::new();
    let mut by_name: Vec<SameName> = Vec::new();
    for &part in &filled {
        for entry in &part.frame.entries {
            let position = *positions.entry(&entry.name).or_insert(by_name.len());
            by_name.resize(by_name.len().max(position + 1), Vec::new());
            by_name[position].push((part, entry));
        }
    }
    map_with_progress(by_name.iter(), "joining parts", &reader.monitor, |all| {
        let usable = all.iter().find(|(_, entry)| entry.rows().is_some());
        let ragged = all.iter().find(|(_, entry)| entry.aside == Some(RAGGED));
        let (_, template) = ragged.or(usable).unwrap_or(&all[0]);
        let content = match joined(all, template, &filled, reader) {
            Ok(content) | Err(Failure::Unusable(content)) => content,
            Err(Failure::Fatal(error)) => return Err(error),
        };
        // Workers look for aliases in each file by itself.
        let is_alias = all.iter().all(|(_, entry)| entry.aside == Some(ALIAS));
        Ok(Entry {
            content,
            aside: template.aside.filter(|&reason| reason != ALIAS || is_alias),
            is_category: all.iter().any(|(_, entry)| entry.is_category),
            ..(*template).clone()
        })
    })
}

fn joined(
    all: &SameName,
    template: &Entry,
    parts: &[&Part],
    reader: &Reader,
) -> Result<Content, Failure> {
    let mut pieces = Vec::new();
    for &(part, entry) in all {
        if let Some(why) = fault(part, entry, template) {
            return Ok(Content::Faulty(why));
        }
        let array = match (&entry.content, &template.content) {
            (Content::Array(array), _) => array.clone(),
            (_, Content::Array(array)) => {
                gaps(part.steps, array.shape().width, array.shape().kind.clone())
            }
            _ => continue,
        };
        let rows = 0..part.steps;
        pieces.push(Piece { array, rows });
    }
    if pieces.is_empty() {
        return Ok(template.content.clone());
    }
    let has_it = |(index, part): &(usize, &&Part)| {
        all.get(*index)
            .is_some_and(|(holder, _)| std::ptr::eq(*holder, **part))
    };
    if let Some((_, part)) = parts
        .iter()
        .enumerate()
        .find(|candidate| !has_it(candidate))
    {
        return Ok(Content::Faulty(message!("{} lacks it", part.place)));
    }
    unify_label_types(&mut pieces, template, reader)?;
    Ok(stack(pieces).map_or_else(Content::Faulty, Content::Array))
}

fn fault(part: &Part, entry: &Entry, template: &Entry) -> Option<Message> {
    let Part { place, steps, .. } = part;
    match &entry.content {
        Content::Array(array) if array.shape().rows != *steps => {
            let rows = array.shape().rows;
            Some(message!(
                "in {place} it has {rows} rows for {steps} actions"
            ))
        }
        Content::Array(_) if entry.labels != template.labels && template.aside != Some(RAGGED) => {
            Some(message!("its columns in {place} differ from those before"))
        }
        Content::Faulty(why) => Some(message!("in {place}, {why}")),
        Content::Skipped(why) if why != EMPTY && !template.is_skipped() => {
            Some(message!("in {place}, {why}"))
        }
        Content::Array(_) | Content::Skipped(_) => None,
    }
}

/// Converts numbers to text where another part has text. Labels may be numbers in one part, and
/// words or overlong numbers in another. Likewise, lists may have one length in one part, and be
/// ragged in another.
fn unify_label_types(
    pieces: &mut [Piece],
    template: &Entry,
    reader: &Reader,
) -> Result<(), Failure> {
    let (role, is_ragged) = (
        reader.options.role(&template.name),
        template.aside == Some(RAGGED),
    );
    let mut levels = pieces
        .iter()
        .filter_map(|piece| match &piece.array.shape().kind {
            Kind::Text(levels) => Some(levels.iter()),
            _ => None,
        })
        .flatten()
        .peekable();
    let has_text = levels.peek().is_some();
    if !has_text
        || !(is_ragged || role.holds_labels() || levels.all(|level| level.parse::<i128>().is_ok()))
    {
        return Ok(());
    }
    for Piece { array, .. } in pieces {
        if array.shape().kind == Kind::Integer && (is_ragged || array.shape().width == 1) {
            *array = match to_text(array, role, &reader.context())? {
                Content::Array(texts) => texts,
                unusable => return Err(unusable.into()),
            };
        }
    }
    Ok(())
}
