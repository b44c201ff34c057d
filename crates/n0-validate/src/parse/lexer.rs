//! Splits text into sqlparser's tokens by the database's own rules, which sqlparser's tokenizer does not follow for
//! escapes, operators and Unicode names. Comments and white space are dropped.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use super::Fault;
use super::escapes::{backslash_escapes, unicode_escapes};

/// PostgreSQL silently cuts longer names.
const MAX_NAME_BYTES: usize = 63;

/// Each token's span starts at its byte offset, given as a column of line 1.
pub(super) fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>, Fault> {
    let mut lexer = Lexer { text, at: text.len() - text.trim_start_matches('\u{feff}').len() };
    let mut tokens = Vec::with_capacity(text.len() / 4 + 1);
    loop {
        lexer.skip_blanks()?;
        let start = lexer.at;
        if start == text.len() {
            return Ok(tokens);
        }
        let token = lexer.token().map_err(|problem| Fault::syntax(start, problem))?;
        let location = Location::new(1, start as u64);
        tokens.push(TokenWithSpan::new(token, Span::new(location, location)));
    }
}

pub(super) fn word(value: impl Into<String>, quote_style: Option<char>) -> Token {
    let mut value = value.into();
    value.truncate(value.floor_char_boundary(MAX_NAME_BYTES));
    Token::Word(Word { value, quote_style, keyword: Keyword::NoKeyword })
}

type Lexed<T> = Result<T, &'static str>;

struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn token(&mut self) -> Lexed<Token> {
        let (length, token) = match self.rest().as_bytes() {
            [b'\'', ..] => return Ok(Token::SingleQuotedString(self.string(0, false)?)),
            [b'e' | b'E', b'\'', ..] => {
                return Ok(Token::SingleQuotedString(backslash_escapes(&self.string(1, true)?)?));
            }
            [b'n' | b'N', b'\'', ..] => return Ok(Token::NationalStringLiteral(self.string(1, false)?)),
            [b'b' | b'B', b'\'', ..] => return Ok(Token::SingleQuotedByteStringLiteral(self.string(1, false)?)),
            [b'x' | b'X', b'\'', ..] => return Ok(Token::HexStringLiteral(self.string(1, false)?)),
            [b'u' | b'U', b'&', b'\'', ..] => {
                let raw = self.string(2, false)?;
                return Ok(Token::SingleQuotedString(unicode_escapes(&raw, self.escape_character()?)?));
            }
            [b'u' | b'U', b'&', b'"', ..] => {
                let raw = self.quoted_name(2)?;
                return Ok(word(unicode_escapes(&raw, self.escape_character()?)?, Some('"')));
            }
            [b'"', ..] => return Ok(word(self.quoted_name(0)?, Some('"'))),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => return self.number(),
            [b'$', ..] => return self.dollar(),
            [first, ..] if starts_name(*first) => {
                return Ok(word(self.take(continues_name).to_ascii_lowercase(), None));
            }
            [b'`', ..] => return Err("PostgreSQL quotes a name with double quotes (\"name\"), not backticks"),
            [b':', b':', ..] => (2, Token::DoubleColon),
            [b':', b'=', ..] => (2, Token::CustomBinaryOperator("=>".into())),
            [b':', ..] => (1, Token::Colon),
            [b'(', ..] => (1, Token::LParen),
            [b')', ..] => (1, Token::RParen),
            [b'[', ..] => (1, Token::LBracket),
            [b']', ..] => (1, Token::RBracket),
            [b',', ..] => (1, Token::Comma),
            [b'.', ..] => (1, Token::Period),
            [b';', ..] => (1, Token::SemiColon),
            [b'\\', ..] => (1, Token::Backslash),
            _ => return self.operator(),
        };
        self.at += length;
        Ok(token)
    }

    fn skip_blanks(&mut self) -> Result<(), Fault> {
        loop {
            self.skip_spaces_and_line_comments();
            if !self.rest().starts_with("/*") {
                return Ok(());
            }
            let (start, mut depth) = (self.at, 0);
            loop {
                let (step, change) = match &self.text.as_bytes()[self.at..] {
                    [b'/', b'*', ..] => (2, 1),
                    [b'*', b'/', ..] => (2, -1),
                    [] => return Err(Fault::syntax(start, "Close this comment with `*/`; comments nest")),
                    _ => (1, 0),
                };
                self.at += step;
                depth += change;
                if depth == 0 {
                    break;
                }
            }
        }
    }

    fn skip_spaces_and_line_comments(&mut self) {
        loop {
            self.take(|byte| byte.is_ascii_whitespace() || byte == 0x0b);
            if !self.rest().starts_with("--") {
                return;
            }
            self.take(|byte| !matches!(byte, b'\n' | b'\r'));
        }
    }

    /// A string, joined with those that follow it on later lines. Backslash escapes are stepped over, not decoded.
    fn string(&mut self, prefix: usize, backslashes: bool) -> Lexed<String> {
        self.at += prefix;
        let mut value = String::new();
        loop {
            self.quoted(b'\'', backslashes, &mut value)
                .ok_or("Close this string with `'`; write a quote in it as `''`")?;
            let end = self.at;
            self.skip_spaces_and_line_comments();
            if !(self.rest().starts_with('\'') && self.text[end..self.at].contains(['\n', '\r'])) {
                return Ok(value);
            }
        }
    }

    fn quoted_name(&mut self, prefix: usize) -> Lexed<String> {
        self.at += prefix;
        let mut name = String::new();
        self.quoted(b'"', false, &mut name).ok_or("Close this name with `\"`")?;
        if name.is_empty() { Err("A quoted name cannot be empty; the empty string is `''`") } else { Ok(name) }
    }

    fn quoted(&mut self, quote: u8, backslashes: bool, value: &mut String) -> Option<()> {
        self.at += 1;
        loop {
            value.push_str(self.take(|byte| byte != quote && !(backslashes && byte == b'\\')));
            let mut chars = self.rest().chars();
            match (chars.next()?, chars.next()) {
                ('\\', escaped) => {
                    value.extend(['\\', escaped?]);
                    self.at += 1 + escaped?.len_utf8();
                }
                (first, second) if second == Some(first) => {
                    value.push(first);
                    self.at += 2;
                }
                _ => {
                    self.at += 1;
                    return Some(());
                }
            }
        }
    }

    /// The character of a following `UESCAPE` clause, or the backslash.
    fn escape_character(&mut self) -> Lexed<char> {
        let end = self.at;
        if self.skip_blanks().is_err() || !self.take(continues_name).eq_ignore_ascii_case("uescape") {
            self.at = end;
            return Ok('\\');
        }
        match (self.skip_blanks(), self.rest().as_bytes()) {
            (Ok(()), [b'\'', escape, b'\'', ..]) if !escape.is_ascii_hexdigit() && !b"+'\" ".contains(escape) => {
                self.at += 3;
                Ok(char::from(*escape))
            }
            _ => Err("UESCAPE takes one character, such as '!'"),
        }
    }

    fn number(&mut self) -> Lexed<Token> {
        let start = self.at;
        let digits = |byte: u8| byte.is_ascii_digit() || byte == b'_';
        if let [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F' | b'_', ..] =
            self.rest().as_bytes()
        {
            self.at += 2;
            self.take(|byte| byte.is_ascii_hexdigit() || byte == b'_');
        } else {
            self.take(digits);
            if self.rest().starts_with('.') {
                self.at += 1;
                self.take(digits);
            }
            if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.rest().as_bytes()
            {
                self.at += 2;
                self.take(digits);
            }
        }
        let number = &self.text[start..self.at];
        if self.rest().bytes().next().is_some_and(continues_name) {
            return Err("Put a space after the number, or double quotes around a name that starts with a digit");
        }
        // PostgreSQL would end the number early at such a character, and read the rest as a name.
        if super::number::value(number).is_none() {
            return Err("This number is malformed");
        }
        Ok(Token::Number(number.into(), false))
    }

    fn dollar(&mut self) -> Lexed<Token> {
        let start = self.at;
        self.at += 1;
        let digits = self.take(|byte| byte.is_ascii_digit());
        if !digits.is_empty() {
            return Ok(Token::Placeholder(digits.into()));
        }
        self.take(|byte| byte != b'$' && continues_name(byte));
        if !self.rest().starts_with('$') {
            return Err("Placeholders are `$1`, `$2` and so on, with their values in `params`");
        }
        self.at += 1;
        let tag = &self.text[start..self.at];
        let (value, _) = self.rest().split_once(tag).ok_or("Close this string with the tag that opens it")?;
        self.at += value.len() + tag.len();
        Ok(Token::SingleQuotedString(value.into()))
    }

    fn operator(&mut self) -> Lexed<Token> {
        let rest = self.rest();
        let length = rest.bytes().take(MAX_NAME_BYTES).take_while(|byte| b"+-*/<>=~!@#%^&|?".contains(byte)).count();
        let mut symbol = &rest[..length];
        for comment in ["--", "/*"] {
            symbol = symbol.split_once(comment).map_or(symbol, |(before, _)| before);
        }
        if symbol.is_empty() {
            return Err("This character has no meaning in SQL outside a string");
        }
        // `a<-1` is `a < -1`, but `a^-1` names the operator `^-`.
        if !symbol.contains(|c| "~!@#%^&|?".contains(c)) {
            symbol = &rest[..symbol.trim_end_matches(['+', '-']).len().max(1)];
        }
        self.at += symbol.len();
        Ok(match symbol {
            "*" => Token::Mul,
            "!=" => Token::CustomBinaryOperator("<>".into()),
            _ => Token::CustomBinaryOperator(symbol.into()),
        })
    }

    /// `keep` must treat all bytes outside ASCII alike, so that no character is split.
    fn take(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.bytes().position(|byte| !keep(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }
}

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

fn continues_name(byte: u8) -> bool {
    starts_name(byte) || byte.is_ascii_digit() || byte == b'$'
}
