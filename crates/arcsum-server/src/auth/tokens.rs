//! The tokens file. It holds hashes only; a token is 256 random bits, so a fast hash is enough.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use arcsum_api::{Code, Problem};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// What a token may do. None includes another, except that `Admin` includes all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scope {
    Read,
    Upload,
    Register,
    Admin,
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for Scope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let all = [Self::Read, Self::Upload, Self::Register, Self::Admin];
        all.into_iter()
            .find(|scope| scope.to_string() == text)
            .ok_or_else(|| "a scope is read, upload, register or admin".into())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Token {
    pub(crate) name: String,
    hash: String,
    scopes: Vec<Scope>,
    project: String,
}

impl Token {
    pub(crate) fn has_scope(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || self.scopes.contains(&Scope::Admin)
    }

    pub(crate) fn only_for_reading(self) -> Self {
        Self {
            scopes: self.has_scope(Scope::Read).then_some(Scope::Read).into_iter().collect(),
            ..self
        }
    }

    pub(crate) fn covers(&self, project: &str) -> bool {
        WildMatch::new(&self.project).matches(project)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tokens {
    #[serde(default)]
    token: Vec<Token>,
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        Code::Failed,
        format!("the tokens file {} cannot be used: {cause}", path.display()),
        "put it right, or name another with --tokens",
    )
}

impl Tokens {
    /// `None` if there is no such file.
    pub(crate) fn load(path: &Path) -> Result<Option<Self>, Problem> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other.map_err(|error| unusable(path, error))?,
        };
        // The parser's own message quotes the file, where someone may have pasted a token.
        let expected = |error: toml::de::Error| {
            let line = arcsum_api::line_number(&text, error.span().map_or(0, |span| span.start));
            unusable(
                path,
                format!(
                    "line {line} is not part of a [[token]] with name, hash, scopes and project"
                ),
            )
        };
        let tokens: Self = toml::from_str(&text).map_err(expected)?;
        match tokens.token.iter().position(|token| blake3::Hash::from_hex(&token.hash).is_err()) {
            Some(index) => Err(unusable(
                path,
                format!("the hash of token number {} is not 64 hex digits", index + 1),
            )),
            None => Ok(Some(tokens)),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.token.len()
    }

    /// Timing can show at most how a hash begins, which says nothing of the token.
    pub(crate) fn find(&self, secret: &str) -> Option<&Token> {
        let hash = blake3::hash(secret.as_bytes()).to_hex();
        self.token.iter().find(|token| token.hash.eq_ignore_ascii_case(&hash))
    }
}

/// A token as it is shown once, when it is made.
#[derive(Serialize)]
#[non_exhaustive]
pub struct NewToken {
    pub token: String,
    pub name: String,
    pub scopes: Vec<Scope>,
    pub project: String,
}

/// Makes a token for the projects that `project` matches, and adds its hash to the file at `path`.
pub fn add_token(
    path: &Path,
    name: Option<String>,
    scopes: Vec<Scope>,
    project: String,
) -> Result<NewToken, Problem> {
    Tokens::load(path)?;
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| unusable(path, error))?;
    let token = format!("arcsum_{}", hex::encode(secret));
    let hash = blake3::hash(token.as_bytes()).to_hex().to_string();
    let name = name.unwrap_or_else(|| hash[..8].to_owned());
    let entry =
        Token { name: name.clone(), hash, scopes: scopes.clone(), project: project.clone() };
    let text =
        toml::to_string(&Tokens { token: vec![entry] }).map_err(|error| unusable(path, error))?;
    let append = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
        file.write_all(format!("\n{text}").as_bytes())?;
        file.sync_all()
    };
    append().map_err(|error| unusable(path, error))?;
    Ok(NewToken { token, name, scopes, project })
}
