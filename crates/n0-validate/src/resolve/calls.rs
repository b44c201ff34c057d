//! Functions, operators and casts.

use std::sync::Arc;

use n0_core::{Code, Name, Rejection};

use super::{Resolved, Resolver};
use crate::print::Printer;
use crate::profile::Returns;
use crate::syntax::{self, Literal, Operator, Part, Shape, TypeName};
use crate::tree::{Callee, Expr, Kind, Piece};
use crate::ty::{Class, Ty};
use crate::walk::Reads;
use crate::world::qualified;
use crate::world::routines::Found;

impl Resolver<'_> {
    pub(super) fn call(&mut self, parts: &[Part]) -> Resolved<Expr> {
        let [Part::Function(path), rest @ ..] = parts else { return Err(self.no_function(&[])) };
        let (schema, name) = split(path).ok_or_else(|| self.no_function(path))?;
        let is_argument =
            |part: &&Part| matches!(part, Part::Expr(expr) if !matches!(expr, syntax::Expr::Form(Shape::Sort, _)));
        let arguments = rest.iter().take_while(|part| !matches!(part, Part::Word(")"))).filter(is_argument).count();
        // The keys of WITHIN GROUP are arguments too, to the database.
        let has = |word| rest.iter().any(|part| matches!(part, Part::Word(found) if *found == word));
        let ordered = rest
            .iter()
            .skip_while(|part| !matches!(part, Part::Word("WITHIN")))
            .take_while(|part| !matches!(part, Part::Word(")")));
        let arguments = arguments + ordered.filter(|part| matches!(part, Part::Expr(_))).count();
        let names = self.names;
        let (found, sql, builtin) = match (self.profile.bare_function)(self.profile, name).filter(|_| schema.is_none())
        {
            Some((sql, builtin)) => (Found { schema: None, own: None, drops_overloads: false }, sql, builtin),
            None => {
                let found = names.routines().function(schema, name, arguments).ok_or_else(|| self.no_function(path))?;
                let builtin = self.profile.functions.get(name).filter(|_| found.own.is_none()).copied();
                let in_schema = |schema| qualified(self.profile.dialect, schema, name);
                let sql = found.schema.map_or_else(|| format!("\"{name}\""), in_schema);
                (found, sql, builtin.unwrap_or_default())
            }
        };
        let sql = if self.is_clickhouse() { self.clickhouse_callee(path, sql, found.own.is_some())? } else { sql };
        let callee = Callee {
            sql,
            infallible: builtin.infallible,
            aggregate: !has("OVER") && found.own.map_or(builtin.aggregate, |own| own.aggregate),
            volatile: found.own.map_or(builtin.volatile, |own| !own.pure && !names.routines().for_host),
        };
        if found.drops_overloads {
            self.narrowed = Some(name.into());
        }
        self.facts.has_ids |= builtin.takes_ids || found.own.is_some();
        // The type `name` has the collation "C", and a domain may have any.
        if found.own.is_some() || name == "name" {
            self.facts.note_collation(&callee.sql);
        }
        let mut pieces = vec![Piece::Function(callee)];
        pieces.extend(if self.is_clickhouse() { self.spread(rest)? } else { self.pieces(rest)? });
        let call = Expr::form(Shape::Call, pieces);
        // Two orderings of one key can crash PostgreSQL 18.6.
        if has("DISTINCT") && call.operands().any(|key| key.shape() == Some(Shape::Sort) && key.has_word("USING")) {
            return Err(Rejection::new(
                Code::Unsupported,
                "In a DISTINCT aggregate, sort with ASC or DESC, not USING.",
            ));
        }
        if call.callee().is_some_and(|callee| callee.aggregate) {
            self.note_aggregate(&call);
        }
        let first =
            call.operands().next().map(|first| first.ty.clone()).filter(|ty| *ty != Ty::Untyped).unwrap_or_default();
        let ty = match (found.own, builtin.returns) {
            (Some(own), _) if own.columns.len() > 1 => {
                Ty::Row { fields: own.columns.iter().map(|column| names.types().field(column)).collect(), named: false }
            }
            (_, Returns::Unknown) if builtin.columns.len() > 1 => {
                let fields = builtin.columns.iter().map(|name| crate::ty::Field::new(*name, Ty::Unknown)).collect();
                Ty::Row { fields, named: false }
            }
            (_, Returns::Unknown) => Ty::Unknown,
            (_, Returns::Always(class)) => Ty::Scalar(class),
            (_, Returns::First) => first,
            (_, Returns::ArrayOfFirst) => first.array(),
            (_, Returns::Element) => first.element(),
            (_, Returns::Sum) => match first.class() {
                Some(Class::Int | Class::BigInt) => Ty::Scalar(Class::Fixed),
                _ => Ty::Unknown,
            },
        };
        if found.own.is_some() { Ok(call.typed(ty)) } else { self.restrict(name, arguments, call.typed(ty)) }
    }

    /// A few harmless built-ins have a form that is not.
    fn restrict(&mut self, name: &str, arguments: usize, call: Expr) -> Resolved<Expr> {
        let refuse = |advice: &str| {
            Err(Rejection::new(Code::UnknownFunction, format!("This form of `{name}` is not available. {advice}.")))
        };
        match name {
            "ts_rewrite" if arguments != 3 => refuse("Write ts_rewrite(query, target, substitute)"),
            "pg_input_is_valid" if !call.operands().nth(1).is_some_and(|second| self.names_builtin_type(second)) => {
                refuse("Name a built-in type in a string, as in pg_input_is_valid(x, 'integer')")
            }
            // A `regtype` would turn a number or string beside it into a catalog lookup.
            "pg_typeof" if call.operands().any(|operand| matches!(operand.ty, Ty::Row { named: false, .. })) => {
                refuse("Pass a column, not a row")
            }
            "pg_typeof" => {
                let text = [
                    Piece::Word("("),
                    Piece::Expr(call),
                    Piece::Word("::"),
                    Piece::Word("pg_catalog.text"),
                    Piece::Word(")"),
                ];
                Ok(Expr::form(Shape::Operation, text))
            }
            _ => {
                if !self.names.routines().denied_casts.is_empty() && self.profile.types.contains_key(name) {
                    self.cast_targets.push(Name::new(self.profile.system_schema, name));
                }
                Ok(call)
            }
        }
    }

    fn names_builtin_type(&self, expr: &Expr) -> bool {
        let Kind::Literal(Literal::Text(text)) = &expr.kind else { return false };
        let typed = crate::parse::type_name(self.profile, text);
        typed.is_some_and(|name| matches!(name.path.as_slice(), [name] if self.profile.types.contains_key(&**name)))
    }

    /// An aggregate belongs to the innermost select whose columns it reads.
    fn note_aggregate(&mut self, call: &Expr) {
        let levels = Reads::of(call).columns.into_iter().map(|id| self.facts.sources[id].level);
        let level = levels.filter(|level| *level < self.frames.len()).max().or(self.frames.len().checked_sub(1));
        level.into_iter().for_each(|level| self.frames[level].aggregated = true);
    }

    /// Before PostgreSQL 17 the words of SQL/JSON are ordinary function names.
    pub(super) fn refuse_namesake(&self, name: &str) -> Resolved<()> {
        let routines = self.names.routines();
        if name.starts_with("json") && !routines.for_host && routines.may_be_called(name) {
            return Err(self.no_function(&[name.into()]));
        }
        Ok(())
    }

    pub(super) fn operator(&mut self, Operator { schema, symbol }: &Operator) -> Resolved<Piece> {
        let (qualifier, sql) = match schema.as_deref() {
            None => (None, symbol.clone()),
            Some([]) => (None, format!("OPERATOR({symbol})")),
            Some([schema]) => (Some(&**schema), format!("OPERATOR({}.{symbol})", self.profile.dialect.quote(schema))),
            Some(_) => return Err(self.no_operator(symbol)),
        };
        self.bind_operator(qualifier, symbol)?;
        Ok(Piece::Symbol(sql))
    }

    /// The database looks up an operator by its symbol for each of these words.
    pub(super) fn implied_operators(&mut self, word: &str) -> Resolved<()> {
        let symbols: &[&str] = match word {
            "CASE" | "NULLIF" | "DISTINCT" | "CYCLE" => &["="],
            "IN" => &["=", "<>"],
            "BETWEEN" => &["<", "<=", ">", ">="],
            "LIKE" => &["~~", "!~~"],
            "ILIKE" => &["~~*", "!~~*"],
            "SIMILAR" => &["~", "!~"],
            _ => return Ok(()),
        };
        symbols.iter().try_for_each(|symbol| self.bind_operator(None, symbol))
    }

    fn bind_operator(&mut self, schema: Option<&str>, symbol: &str) -> Resolved<()> {
        let names = self.names;
        for schema in names.routines().operator(schema, symbol).ok_or_else(|| self.no_operator(symbol))? {
            self.narrowed = Some(symbol.into());
            if !self.facts.off_path.iter().any(|known| known == schema) {
                self.facts.off_path.push(schema.into());
            }
        }
        Ok(())
    }

    pub(super) fn cast(&mut self, parts: &[Part]) -> Resolved<Expr> {
        // A string is read by the type's input function, with no cast.
        let is_string = parts.iter().any(|part| matches!(part, Part::Expr(syntax::Expr::Literal(Literal::Text(_)))));
        let (mut pieces, mut ty) = (Vec::with_capacity(parts.len()), Ty::Unknown);
        for part in parts {
            let Part::Type(name) = part else {
                pieces.push(self.piece(part)?);
                continue;
            };
            let (targets, sql) = (self.cast_targets.len(), self.type_name(name)?);
            if is_string {
                self.cast_targets.truncate(targets);
            }
            pieces.push(Piece::Symbol(sql.0));
            ty = sql.1;
        }
        Ok(Expr::form(Shape::Cast, pieces).typed(ty))
    }

    /// A type's SQL, and what is known of it.
    pub(super) fn type_name(&mut self, name: &TypeName) -> Resolved<(String, Ty)> {
        if let Some(sql) = &name.sql {
            return Ok((sql.clone(), self.profile.class(sql).map_or(Ty::Unknown, Ty::Scalar)));
        }
        let (schema, bare) = split(&name.path).ok_or_else(|| self.no_type(&name.path))?;
        let system = self.profile.system_schema;
        let builtin = self.profile.types.get(bare).filter(|_| schema.is_none_or(|schema| schema == system));
        let (schema, ty) = match builtin {
            Some(class) => {
                let digits =
                    if let Some(Literal::Number(digits)) = name.modifiers.first() { digits.parse().ok() } else { None };
                self.facts.has_ids |= *class == Class::Id;
                (system.into(), Ty::Scalar(class.with_digits(digits)))
            }
            None => {
                let path = &self.names.catalog().search_path;
                let schemas = schema.into_iter().chain(path.iter().map(String::as_str).filter(|_| schema.is_none()));
                let found =
                    schemas.map(|schema| Name::new(schema, bare)).find(|name| self.names.types().get(name).is_some());
                let found = Arc::new(found.ok_or_else(|| self.no_type(&name.path))?);
                self.touch(&found);
                let ty = self.names.types().of_cast(&found);
                self.facts.has_ids |= ty.class() != Some(Class::Enum);
                (std::borrow::Cow::from(found.schema.clone()), ty)
            }
        };
        if bare == "name" || (builtin.is_none() && ty.class() != Some(Class::Enum)) {
            self.facts.note_collation(&format!("{schema}.{bare}"));
        }
        if !self.names.routines().denied_casts.is_empty() {
            self.cast_targets.push(Name::new(&*schema, bare));
        }
        let dialect = self.profile.dialect;
        let (mut sql, after) = name
            .keywords
            .map_or_else(|| (qualified(dialect, &schema, bare), ""), |(before, after)| (before.into(), after));
        for (index, modifier) in name.modifiers.iter().enumerate() {
            sql.push(if index == 0 { '(' } else { ',' });
            sql.push_str(&Printer::print(self.profile, &[], |printer| printer.literal(modifier)).text);
        }
        sql.push_str(if name.modifiers.is_empty() { "" } else { ")" });
        sql.push_str(if after.is_empty() { "" } else { " " });
        sql.push_str(after);
        Ok(if name.array { (sql + "[]", ty.array()) } else { (sql, ty) })
    }
}

fn split(path: &[String]) -> Option<(Option<&str>, &str)> {
    match path {
        [name] => Some((None, name)),
        [schema, name] => Some((Some(schema), name)),
        _ => None,
    }
}
