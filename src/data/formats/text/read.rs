//! Reads a text table on all cores, a block to each.
//!
//! The first lines tell which columns hold text. Only if a later line shows another is the file
//! read again.

use rayon::prelude::*;

use super::blocks::{Block, Blocks};
use super::dialect::Dialect;
use super::infer::ColumnProfile;
use super::rows::{ColumnChunk, Rows, stray_quote};
use crate::Result;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::Kind;
use crate::data::formats::contents::{Contents, Format, Origin};
use crate::data::formats::context::{Context, Role};
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::levels::Dictionary;
use crate::data::formats::source::Source;
use crate::data::formats::spool::Spooled;

/// With several blocks each, no core waits long for the last block of a wave.
const BLOCKS_PER_THREAD: usize = 4;

pub fn read(source: &Source, context: &Context) -> Result<Contents> {
    let first = Blocks::of(source)?.next()?.unwrap_or_default();
    let dialect = Dialect::of(&source.name, &first)?;
    let mut as_text = dialect.has_words.clone();
    loop {
        let mut table = Table::new(source, &dialect, &as_text, context);
        table.fill()?;
        let value_kinds = table.value_kinds();
        let needs_text = value_kinds
            .iter()
            .map(|kind| matches!(kind, Ok(Kind::Text(_))));
        let wanted: Vec<bool> = needs_text.zip(&as_text).map(|(a, &b)| a || b).collect();
        if wanted == as_text {
            return table.finish(value_kinds);
        }
        drop(table);
        as_text = wanted;
    }
}

struct Column {
    role: Role,
    profile: ColumnProfile,
    levels: Dictionary,
    stored: Spooled,
}

impl Column {
    fn append(&mut self, mut chunk: ColumnChunk) -> Result<()> {
        self.profile.merge(chunk.profile);
        if let Some(dictionary) = chunk.levels {
            let levels = dictionary.levels().into_iter();
            let codes: Vec<f64> = levels.map(|text| self.levels.code(Some(&text))).collect();
            for code in chunk.values.iter_mut().filter(|code| !code.is_nan()) {
                *code = codes[*code as usize];
            }
        }
        self.stored.push(&chunk.values)
    }

    fn finish(self, value_kind: Result<Kind, Content>) -> Result<Content> {
        let kind = value_kind.and_then(|kind| match kind {
            Kind::Text(_) => self.levels.kind().map_err(Content::Faulty),
            numbers => Ok(numbers),
        });
        match kind {
            Ok(kind) => self.stored.finish(kind).map(Content::Array),
            Err(unusable) => Ok(unusable),
        }
    }
}

/// The blocks read so far.
struct Table<'a> {
    source: &'a Source,
    dialect: &'a Dialect,
    as_text: &'a [bool],
    context: &'a Context<'a>,
    columns: Vec<Column>,
    origins: Vec<Origin>,
    rows: usize,
    next_line: u64,
    repeated_headers: usize,
    unfinished: Option<Block>,
}

impl<'a> Table<'a> {
    fn new(
        source: &'a Source,
        dialect: &'a Dialect,
        as_text: &'a [bool],
        context: &'a Context,
    ) -> Self {
        let column = |name: &String| {
            let role = context.roles.role(name);
            Column {
                role,
                profile: ColumnProfile::default(),
                levels: role.dictionary(),
                stored: context.spool.array(1),
            }
        };
        Self {
            source,
            dialect,
            as_text,
            context,
            columns: dialect.names.iter().map(column).collect(),
            origins: Vec::new(),
            rows: 0,
            next_line: 0,
            repeated_headers: 0,
            unfinished: None,
        }
    }

    /// While one wave of blocks is parsed, the one before is stored and the one after is read.
    fn fill(&mut self) -> Result<()> {
        let (source, dialect, as_text) = (self.source, self.dialect, self.as_text);
        let parse = |block: Block| {
            let rows = Rows::of(&source.name, &block, dialect, as_text);
            (block, rows)
        };
        let mut blocks = Blocks::of(source)?;
        let mut next_wave = || -> Result<Vec<Block>> {
            let wave = std::iter::from_fn(|| blocks.next().transpose());
            let size = BLOCKS_PER_THREAD * rayon::current_num_threads();
            wave.take(size).collect()
        };
        self.context.monitor.begin("decoding rows", None);
        let mut wave = next_wave()?;
        let mut parsed = Vec::new();
        while !wave.is_empty() || !parsed.is_empty() {
            let store = || parsed.into_iter().try_for_each(|block| self.append(block));
            let (next, fresh) = rayon::join(
                || store().and_then(|()| next_wave()),
                || wave.into_par_iter().with_max_len(1).map(parse).collect(),
            );
            (wave, parsed) = (next?, fresh);
        }
        match &self.unfinished {
            Some(open) => Err(stray_quote(&source.name, open.lines_before + 1)),
            None => Ok(()),
        }
    }

    fn append(&mut self, (block, rows): (Block, Result<Rows>)) -> Result<()> {
        self.context.monitor.check()?;
        let rows = match self.unfinished.take() {
            None => rows?,
            // The block began within a quoted cell, so it must be parsed again with the cell's
            // beginning.
            Some(mut open) => {
                open.bytes.extend(block.bytes);
                open.lines += block.lines;
                Rows::of(&self.source.name, &open, self.dialect, self.as_text)?
            }
        };
        for &line in &rows.lines {
            // Rows on consecutive lines share one origin.
            if line != self.next_line {
                self.origins.push(Origin {
                    first_row: self.rows,
                    place: String::new(),
                    line: Some(line),
                });
            }
            self.next_line = line + 1;
            self.rows += 1;
        }
        self.repeated_headers += rows.repeated_headers;
        self.unfinished = rows.unfinished;
        self.context.monitor.advance(rows.lines.len());
        let mut columns = self.columns.iter_mut().zip(rows.chunks);
        columns.try_for_each(|(column, chunk)| column.append(chunk))
    }

    /// Returns what each column holds, or why it cannot be used.
    fn value_kinds(&self) -> Vec<Result<Kind, Content>> {
        let profiles = || {
            self.columns
                .iter()
                .map(|column| (&column.profile, column.role))
        };
        let decimal_commas = profiles().any(|(profile, _)| profile.proves_decimal_commas());
        profiles()
            .map(|(profile, role)| profile.value_kind(role, self.rows, decimal_commas))
            .collect()
    }

    fn finish(self, value_kinds: Vec<Result<Kind, Content>>) -> Result<Contents> {
        let mut contents = Contents::new(Format::Text, Vec::new());
        let columns = self.columns.into_iter().zip(value_kinds);
        for ((column, value_kind), name) in columns.zip(&self.dialect.names) {
            let content = column.finish(value_kind)?;
            contents.entries.push(Entry::new(name, content, false));
        }
        for (lines, reason) in [
            (self.dialect.title_lines, "above the header"),
            (self.repeated_headers, "the header again"),
        ] {
            let skipped = LeftOut::quiet(count(lines, "line"), reason);
            contents.left_out.extend((lines > 0).then_some(skipped));
        }
        contents.origins = self.origins;
        Ok(contents)
    }
}
