//! The options that a URL and the environment give, by libpq's names. No message here repeats a
//! value, which may be a password.

use std::collections::BTreeMap;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

/// The option that each variable stands in for.
const VARIABLES: [(&str, &str); 28] = [
    ("PGAPPNAME", "application_name"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGDATABASE", "dbname"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGLOADBALANCEHOSTS", "load_balance_hosts"),
    ("PGOPTIONS", "options"),
    ("PGPASSFILE", "passfile"),
    ("PGPASSWORD", "password"),
    ("PGPORT", "port"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGSERVICE", "service"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLMAXPROTOCOLVERSION", "ssl_max_protocol_version"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLSNI", "sslsni"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGUSER", "user"),
];

/// An error is a sentence about one option.
pub(super) type Result<T> = std::result::Result<T, String>;

/// Each option is removed as it is used, so that [`Self::finish`] finds the unsupported ones.
#[derive(Default)]
pub(super) struct Options(BTreeMap<String, String>);

fn decoded(text: &str) -> Result<String> {
    let text = percent_decode_str(text).decode_utf8();
    text.map(Into::into).map_err(|_| "the journal URL has a %-escape that is not UTF-8".into())
}

/// Splits `HOST:PORT`, in which an IPv6 address has brackets.
fn host_and_port(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}

fn described(name: &str) -> String {
    match VARIABLES.iter().find(|(_, option)| *option == name) {
        Some((variable, _)) => format!("the PostgreSQL option {name} (or {variable})"),
        None => format!("the PostgreSQL option {name}"),
    }
}

impl Options {
    /// A parameter wins over the start of the URL, and both over the environment.
    pub(super) fn parse(url: &str) -> Result<Self> {
        let mut options = Self::default();
        for (variable, name) in VARIABLES {
            options.set(name, std::env::var(variable).unwrap_or_default());
        }
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or("the journal URL does not start with postgres://")?;
        let (credentials, rest) = rest
            .split_once('@')
            .filter(|(credentials, _)| !credentials.contains('/'))
            .unwrap_or(("", rest));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
        if database.contains('@')
            && ports.iter().any(|port| !port.bytes().all(|byte| byte.is_ascii_digit()))
        {
            return Err(
                "the password in the journal URL seems to hold a /, which must be written %2F"
                    .into(),
            );
        }
        options.set("user", decoded(user)?);
        options.set("password", decoded(password)?);
        options.set("dbname", decoded(database)?);
        options.set("host", decoded(&hosts.join(","))?);
        options.set("port", decoded(&ports.join(","))?);
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) =
                parameter.split_once('=').ok_or("a parameter of the journal URL lacks its =")?;
            match (decoded(name)?.as_str(), decoded(value)?) {
                ("ssl", value) if value == "true" => options.set("sslmode", "require".into()),
                (name, value) => options.set(name, value),
            }
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: String) {
        if !value.is_empty() {
            self.0.insert(name.into(), value);
        }
    }

    pub(super) fn text(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    pub(super) fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>> {
        let number = self.text(name).map(|text| text.trim().parse()).transpose();
        number.map_err(|_| format!("{} must be a whole number", described(name)))
    }

    /// Splits an option's value at commas. An empty item stands for the default.
    pub(super) fn list<T: FromStr>(&mut self, name: &str) -> Result<Vec<Option<T>>> {
        let text = self.text(name);
        let values = text.iter().flat_map(|text| text.split(','));
        let values = values.map(|value| (!value.is_empty()).then(|| value.parse()).transpose());
        values
            .collect::<std::result::Result<_, _>>()
            .map_err(|_| format!("{} has a value that is not valid", described(name)))
    }

    pub(super) fn choice<T: Copy>(&mut self, name: &str, among: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match among.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text)) {
            Some(&(_, value)) => Ok(Some(value)),
            None => {
                let words: Vec<_> = among.iter().map(|&(word, _)| word).collect();
                Err(format!(
                    "arcsum takes {} only as one of: {}",
                    described(name),
                    words.join(", ")
                ))
            }
        }
    }

    pub(super) fn switch(&mut self, name: &str) -> Result<Option<bool>> {
        self.choice(name, &[("0", false), ("1", true)])
    }

    /// Fails on an option that nothing has taken, since its meaning would be lost.
    pub(super) fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(name) => Err(format!("arcsum does not support {}", described(name))),
            None => Ok(()),
        }
    }
}
