//! What names mean at a place in a query.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use n0_core::{Code, Name, Rejection};

use super::{Resolved, Resolver};
use crate::print::ROW_ALIAS;
use crate::syntax::{Alias, Shape};
use crate::tree::{Expr, Kind, Piece, Source, SourceId};
use crate::ty::{Field, Ty};

/// The names that one select's `FROM` brings in.
#[derive(Debug, Default)]
pub(super) struct Frame {
    /// What a qualifier may name.
    pub bindings: Vec<Binding>,
    /// What a bare name may mean, in the order of `*`.
    pub slots: Vec<Slot>,
    /// Where the bindings and slots that are in sight begin. `ON` sees only its own join.
    pub start: (usize, usize),
    pub sources: Vec<SourceId>,
    /// Whether an aggregate belongs to this select.
    pub aggregated: bool,
    /// The aliases of its result columns.
    pub labels: Vec<String>,
    pub aliases: Aliases,
}

/// Whether a bare name inside an expression may mean a result column.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Aliases {
    #[default]
    Hidden,
    /// If no table has such a column.
    Last,
    /// Even if one has. The name is printed bare, and the database chooses as it would have in the caller's text.
    First,
}

#[derive(Debug)]
pub(super) struct Binding {
    pub name: String,
    /// Set for a table with no alias, which `schema.table` names too.
    pub table: Option<Name>,
    pub slots: Vec<Slot>,
    /// The value of the bare name. A join's alias has none.
    pub whole: Option<Expr>,
}

#[derive(Debug, Clone)]
pub(super) struct Slot {
    pub name: Arc<str>,
    pub value: Expr,
}

impl Frame {
    pub(super) fn end(&self) -> (usize, usize) {
        (self.bindings.len(), self.slots.len())
    }

    pub(super) fn visible_bindings(&self) -> &[Binding] {
        &self.bindings[self.start.0..]
    }

    pub(super) fn visible_slots(&self) -> &[Slot] {
        &self.slots[self.start.1..]
    }
}

impl Resolver<'_> {
    pub(super) fn frame(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    /// Resolves with only the part of the current frame from `start` on in sight.
    pub(super) fn seeing<T>(
        &mut self,
        start: (usize, usize),
        resolve: impl FnOnce(&mut Self) -> Resolved<T>,
    ) -> Resolved<T> {
        let before = std::mem::replace(&mut self.frame().start, start);
        let value = resolve(self)?;
        self.frame().start = before;
        Ok(value)
    }

    /// Adds a source to the current frame. `fields` have the names that the caller knows.
    pub(super) fn bind(&mut self, name: Option<&str>, fields: Arc<[Field]>, protected: bool) -> Resolved<SourceId> {
        self.count(2 * fields.len() + 1)?;
        let id = self.facts.sources.len();
        let slot = |(index, field): (usize, &Field)| Slot {
            name: Arc::clone(&field.name),
            value: Expr { kind: Kind::Column(id, index), ty: field.ty.clone() },
        };
        let slots: Vec<_> = fields.iter().enumerate().map(slot).collect();
        let wanted = name.filter(|name| !name.is_empty()).unwrap_or("subquery");
        let source = Source {
            alias: if self.is_clickhouse() { self.unique_name(wanted) } else { self.free_alias(wanted) },
            used: vec![false; fields.len()],
            fields: Arc::clone(&fields),
            level: self.frames.len() - 1,
            protected,
            ..Source::default()
        };
        self.facts.sources.push(source);
        self.protected_seen += usize::from(protected);
        let frame = self.frame();
        frame.sources.push(id);
        frame.slots.extend(slots.iter().cloned());
        let whole = Expr { kind: Kind::Row(id, None), ty: Ty::Row { fields, named: false } };
        frame.bindings.push(Binding { name: name.unwrap_or_default().into(), table: None, slots, whole: Some(whole) });
        Ok(id)
    }

    /// Binds a subquery or function under its alias. Also says whether its columns are printed under new names.
    pub(super) fn bind_aliased(
        &mut self,
        name: Option<&str>,
        alias: &Alias,
        fields: &Arc<[Field]>,
        protected: bool,
    ) -> Resolved<(SourceId, bool)> {
        if self.is_clickhouse() {
            return Ok((self.bind_stand_ins(name, alias, fields, protected)?, false));
        }
        let named = renamed(fields, alias.columns.iter().map(|(name, _)| name), name.unwrap_or_default())?;
        let id = self.bind(name, Arc::clone(&named), protected)?;
        let Cow::Owned(unique) = unique(&named) else { return Ok((id, !alias.columns.is_empty())) };
        self.facts.sources[id].fields = unique.into();
        if let Some(Binding { whole: Some(whole), .. }) = self.frame().bindings.last_mut() {
            whole.kind = Kind::Row(id, Some(named));
        }
        Ok((id, true))
    }

    /// Refuses two items of one `FROM` that a qualifier could not tell apart.
    pub(super) fn refuse_repeated_name(&mut self) -> Resolved<()> {
        let Some((last, earlier)) = self.frame().bindings.split_last() else { return Ok(()) };
        let differ = |other: &Binding| other.table.is_some() && last.table.is_some() && other.table != last.table;
        if !last.name.is_empty() && earlier.iter().any(|other| other.name == last.name && !differ(other)) {
            let message = format!("`{}` is in FROM twice. Give each its own alias.", last.name);
            return Err(Rejection::new(Code::AmbiguousName, message));
        }
        Ok(())
    }

    /// A column, or a whole row.
    pub(super) fn name(&mut self, path: &[String], quoted: bool) -> Resolved<Expr> {
        let value = match path {
            [name] => match self.frames.iter().rev().find_map(|frame| self.bare_name(frame, name).transpose()) {
                Some(values) => {
                    let (value, rivals) = values?;
                    rivals.iter().for_each(|rival| self.note(rival));
                    value
                }
                None if self.profile.names.whole_rows && self.find_binding(path)?.is_some() => {
                    return self.whole_row(path);
                }
                None => return Err(self.no_column(None, name, quoted)),
            },
            [qualifier @ .., name] => {
                let binding = self.binding(qualifier)?;
                self.only(&binding.slots, name)?
                    .ok_or_else(|| self.no_column(Some(binding), name, false))?
                    .value
                    .clone()
            }
            [] => return Err(self.no_column(None, "", false)),
        };
        Ok(self.read(value))
    }

    /// What a bare name means in one select, and the columns that the database might take it for instead.
    fn bare_name(&self, frame: &Frame, name: &str) -> Resolved<Option<(Expr, Vec<Expr>)>> {
        let columns = || frame.visible_slots().iter().filter(|slot| self.profile.same(&slot.name, name));
        let may_be_alias = match frame.aliases {
            Aliases::Hidden => false,
            Aliases::Last => columns().next().is_none(),
            Aliases::First => true,
        };
        if may_be_alias && let Some(label) = frame.labels.iter().find(|label| self.profile.same(label, name)) {
            let alias = Expr::form(Shape::Alias, [Piece::Label(label.as_str().into())]);
            return Ok(Some((alias, columns().map(|slot| slot.value.clone()).collect())));
        }
        Ok(self.only(frame.visible_slots(), name)?.map(|slot| (slot.value.clone(), Vec::new())))
    }

    pub(super) fn whole_row(&mut self, path: &[String]) -> Resolved<Expr> {
        if !self.profile.names.whole_rows {
            return Err(Rejection::new(Code::SyntaxError, "`*` is not a value. Name a column, or write count(*)."));
        }
        let whole = self.binding(path)?.whole.clone().ok_or_else(|| {
            Rejection::new(
                Code::Unsupported,
                "A join's alias cannot be used as one value. Write ROW(…) with its columns.",
            )
        })?;
        Ok(self.read(whole))
    }

    /// The columns of `*` or `t.*`.
    pub(super) fn star(&mut self, path: &[String]) -> Resolved<Vec<Slot>> {
        let mut slots = self.slots(path)?;
        let sources = &self.facts.sources;
        slots.retain(|slot| !matches!(slot.value.kind, Kind::Column(id, index) if sources[id].fields[index].invisible));
        Ok(slots.into_iter().map(|Slot { name, value }| Slot { name, value: self.read(value) }).collect())
    }

    /// Those, and the columns that `*` leaves out. None is noted as read.
    pub(super) fn slots(&mut self, path: &[String]) -> Resolved<Vec<Slot>> {
        let slots = match (path, self.frames.last()) {
            ([], Some(frame)) if !frame.sources.is_empty() => frame.slots.clone(),
            ([], _) => return Err(Rejection::new(Code::SyntaxError, "`SELECT *` needs a table. Add FROM.")),
            _ => self.binding(path)?.slots.clone(),
        };
        self.count(slots.len()).map(|()| slots)
    }

    /// Notes what a slot's value reads.
    pub(super) fn read(&mut self, value: Expr) -> Expr {
        self.note(&value);
        value
    }

    fn note(&mut self, value: &Expr) {
        let (id, columns) = match value.kind {
            Kind::Column(id, index) => (id, index..index + 1),
            Kind::Row(id, _) => (id, 0..self.facts.sources[id].fields.len()),
            _ => {
                self.nodes += value.pieces().len();
                return value.operands().for_each(|operand| self.note(operand));
            }
        };
        let source = &mut self.facts.sources[id];
        self.protected_seen += usize::from(source.protected);
        if matches!(value.kind, Kind::Row(..)) && !std::mem::replace(&mut source.whole, true) {
            if let Some(table) = source.table.clone().filter(|table| table.rule.is_none()) {
                self.touch(&Arc::new(table.name.clone()));
            }
        } else if source.whole {
            return;
        }
        for index in columns {
            let source = &mut self.facts.sources[id];
            source.used[index] = true;
            let field = &source.fields[index];
            self.facts.reads_computed |= !field.plain;
            self.facts.has_ids |= [&field.ty, &field.ty.element()].contains(&&Ty::Scalar(crate::ty::Class::Id));
            let (user_type, collation) = (field.user_type.clone(), field.collation.clone());
            collation.iter().for_each(|collation| self.facts.note_collation(collation));
            if let Some(user_type) = user_type {
                self.touch(&user_type);
            }
        }
    }

    pub(super) fn only<'s>(&self, slots: &'s [Slot], name: &str) -> Resolved<Option<&'s Slot>> {
        let mut matches = slots.iter().filter(|slot| self.profile.same(&slot.name, name));
        match (matches.next(), matches.next()) {
            (Some(_), Some(_)) => Err(self.ambiguous_column(slots, name)),
            (first, _) => Ok(first),
        }
    }

    fn binding(&self, path: &[String]) -> Resolved<&Binding> {
        self.find_binding(path)?.ok_or_else(|| self.no_qualifier(path))
    }

    fn find_binding(&self, path: &[String]) -> Resolved<Option<&Binding>> {
        let same = |a: &str, b: &str| self.profile.same(a, b);
        let is_named = |binding: &&Binding| match path {
            [name] => same(&binding.name, name),
            [schema, name] => {
                binding.table.as_ref().is_some_and(|table| same(&table.schema, schema) && same(&table.name, name))
            }
            _ => false,
        };
        for frame in self.frames.iter().rev() {
            let mut matches = frame.visible_bindings().iter().filter(is_named);
            match (matches.next(), matches.next()) {
                (Some(first), Some(_)) => {
                    let message = format!("More than one table in FROM is named `{}`. Give each an alias.", first.name);
                    return Err(Rejection::new(Code::AmbiguousName, message));
                }
                (Some(only), None) => return Ok(Some(only)),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    /// An alias that hides no source in reach. It is the caller's own where possible, for the database's messages.
    pub(super) fn free_alias(&self, wanted: &str) -> String {
        let taken = || self.frames.iter().flat_map(|frame| &frame.sources).map(|id| &self.facts.sources[*id].alias);
        if !self.profile.same(wanted, ROW_ALIAS) && !taken().any(|alias| self.profile.same(alias, wanted)) {
            return wanted.into();
        }
        let taken: HashSet<_> = taken().collect();
        (taken.len()..).map(|number| numbered(wanted, number)).find(|alias| !taken.contains(alias)).unwrap_or_default()
    }
}

/// `fields`, with the first of them under new names.
pub(super) fn renamed<'n>(
    fields: &Arc<[Field]>,
    names: impl ExactSizeIterator<Item = &'n String>,
    owner: &str,
) -> Resolved<Arc<[Field]>> {
    if names.len() == 0 {
        return Ok(Arc::clone(fields));
    }
    if names.len() > fields.len() {
        let message =
            format!("`{owner}` has {} columns, but {} names are given. Remove some.", fields.len(), names.len());
        return Err(Rejection::new(Code::UnknownColumn, message));
    }
    let mut names = names.map(|name| Arc::from(name.as_str()));
    Ok(fields
        .iter()
        .map(|field| Field { name: names.next().unwrap_or_else(|| Arc::clone(&field.name)), ..field.clone() })
        .collect())
}

/// `fields`, with no name twice.
pub(super) fn unique(fields: &[Field]) -> Cow<'_, [Field]> {
    let all: HashSet<_> = fields.iter().map(|field| &*field.name).collect();
    if all.len() == fields.len() {
        return Cow::Borrowed(fields);
    }
    let (mut seen, mut numbers) = (HashSet::new(), 1..);
    let mut rename = |field: &Field| match seen.insert(Arc::clone(&field.name)) {
        true => field.clone(),
        false => {
            let name = numbers.by_ref().map(|number| numbered(&field.name, number)).find(|name| !all.contains(&**name));
            Field { name: name.unwrap_or_default().into(), ..field.clone() }
        }
    };
    fields.iter().map(&mut rename).collect()
}

/// Short enough that the database does not cut the number off.
pub(super) fn numbered(name: &str, number: usize) -> String {
    format!("{}~{number}", &name[..name.floor_char_boundary(50)])
}
