//! The parameters of a connection string, in either of libpq's two forms, and of `PG*` variables.
//!
//! The driver's own parser refuses half of libpq's parameters, and can't hand them over. No error
//! here quotes a value, since a password with a stray character ends up in other parameters.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

/// Each parameter, and the variable that stands in for it.
const KNOWN: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", None),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", None),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_retries", None),
    ("krbsrvname", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("requiressl", Some("PGREQUIRESSL")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", None),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

const ENCODING_HINT: &str = "write @ as %40, / as %2F, ? as %3F and & as %26 in a password";

/// The values are bytes, since a password need not be UTF-8.
#[derive(Default)]
pub struct Parameters(BTreeMap<&'static str, Vec<u8>>);

impl Parameters {
    /// What the text leaves out comes from `variable`.
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "it is empty");
        let mut parameters = Self::default();
        match text.strip_prefix("postgres://").or(text.strip_prefix("postgresql://")) {
            Some(url) => parameters.read_url(url)?,
            None => parameters.read_pairs(text)?,
        }
        for (name, stand_in) in KNOWN {
            if let Some(value) = stand_in.and_then(&variable) {
                parameters.0.entry(name).or_insert(value);
            }
        }
        parameters.0.retain(|_, value| !value.is_empty());
        Ok(parameters)
    }

    pub fn take_bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        self.0.remove(name)
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.take_bytes(name).map(|value| String::from_utf8_lossy(&value).into_owned())
    }

    /// Takes a parameter that must be one of the `choices`.
    pub fn take_choice(
        &mut self,
        name: &str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&value));
        let refusal = || format!("{} can only be {}", label(name), choices.join(", "));
        Ok(Some(choice.with_context(refusal)?))
    }

    /// Fails if a parameter is left, since ignoring it could skip a check that was asked for.
    pub fn refuse_the_rest(self) -> Result<()> {
        let Some(name) = self.0.into_keys().next() else { return Ok(()) };
        let fix = match name {
            "service" => "put the service's parameters in the URL instead",
            "sslpassword" => "decrypt the key with `openssl pkey`, and leave it out",
            _ => "leave it out",
        };
        bail!("{} is not supported; {fix}", label(name))
    }

    /// Reads `user:password@host:port,host:port/dbname?name=value&name=value`.
    fn read_url(&mut self, url: &str) -> Result<()> {
        let has_query =
            |text| KNOWN.iter().any(|(name, _)| str::contains(text, &format!("?{name}=")));
        let (login, rest) =
            url.split_once('@').filter(|(login, _)| !has_query(*login)).unwrap_or(("", url));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, dbname) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(!servers.contains('@'), "it has a second @; {ENCODING_HINT}");
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_port).unzip();
        let (host, port) = (hosts.join(","), ports.join(","));
        let parts = [
            ("user", user),
            ("password", password),
            ("host", &host),
            ("port", &port),
            ("dbname", dbname),
        ];
        for (name, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.0.insert(name, percent_decode_str(value).collect());
        }

        let mut seen = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = (pair.split_once('='))
                .with_context(|| format!("a parameter has no value; {ENCODING_HINT}"))?;
            let name = percent_decode_str(name).decode_utf8_lossy();
            // This is how JDBC asks for TLS, and libpq takes it too.
            let (name, value) = match (&*name, value) {
                ("ssl", "true") => ("sslmode", "require"),
                pair => pair,
            };
            let name = known(name, seen.last().copied(), ENCODING_HINT)?;
            let stored = self.0.entry(name).or_default();
            if seen.contains(&name) && matches!(name, "host" | "hostaddr" | "port") {
                stored.push(b',');
            } else {
                stored.clear();
            }
            stored.extend(percent_decode_str(value));
            seen.push(name);
        }
        Ok(())
    }

    /// Reads `name=value name='a value'`, where a backslash escapes the next character.
    fn read_pairs(&mut self, mut text: &str) -> Result<()> {
        let mut previous = None;
        while !text.trim().is_empty() {
            let is_word = |name: &str| name.trim().chars().all(|c| c.is_alphanumeric() || c == '_');
            let (name, rest) = text.split_once('=').filter(|(name, _)| is_word(name)).context(
                "it must be a postgres:// URL, or name=value pairs with 'quotes' around a value \
                 that has spaces",
            )?;
            let name = known(name.trim(), previous, "put 'quotes' around a password with spaces")?;
            let quoted = rest.trim_start().strip_prefix('\'');
            let (mut characters, mut value) =
                (quoted.unwrap_or(rest.trim_start()).chars(), String::new());
            loop {
                match (characters.next(), quoted.is_some()) {
                    (Some('\\'), _) => value.extend(characters.next()),
                    (Some('\''), true) | (None, false) => break,
                    (Some(space), false) if space.is_whitespace() => break,
                    (Some(character), _) => value.push(character),
                    (None, true) => bail!("the value of {name} has no closing quote"),
                }
            }
            self.0.insert(name, value.into());
            (text, previous) = (characters.as_str(), Some(name));
        }
        Ok(())
    }
}

fn split_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

fn known(name: &str, previous: Option<&str>, password_hint: &str) -> Result<&'static str> {
    match KNOWN.iter().find(|(known, _)| *known == name) {
        Some((name, _)) => Ok(name),
        // It may be the rest of that password.
        None if matches!(previous, Some("password" | "sslpassword")) => {
            bail!("the parameter after the password is unknown; {password_hint}")
        }
        None => bail!("the parameter {name} is unknown"),
    }
}

/// Names the variable too, since the value may have come from there.
fn label(name: &str) -> String {
    match KNOWN.iter().find(|(known, _)| *known == name) {
        Some((_, Some(variable))) => format!("{name} (or {variable})"),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String> {
        let variable = |name: &str| (name == "PGPORT").then(|| b"7".to_vec());
        let pairs = Parameters::parse(text, variable)?.0.into_iter();
        let pairs = pairs.map(|(name, value)| format!("{name}={}", value.escape_ascii()));
        Ok(Vec::from_iter(pairs).join("|"))
    }

    #[test]
    fn both_forms_are_read_and_variables_fill_the_gaps() {
        for (text, expected) in [
            ("postgres://", "port=7"),
            ("postgres://u:p%40%ff@h:1/d", r"dbname=d|host=h|password=p@\xff|port=1|user=u"),
            ("postgres://u:a/b?c@h", "host=h|password=a/b?c|port=7|user=u"),
            ("postgresql://[::1]:1,h?ssl=true", "host=::1,h|port=1,|sslmode=require"),
            ("postgres://h/d?user=a@b&host=%2Frun", "dbname=d|host=/run|port=7|user=a@b"),
            ("postgres://?host=a&host=b&user=x&user=y", "host=a,b|port=7|user=y"),
            (
                r" host = h password='a \' ?b' user=c\ d port=''",
                r"host=h|password=a \' ?b|user=c d",
            ),
        ] {
            assert_eq!(parse(text).unwrap(), expected);
        }
    }

    #[test]
    fn no_error_shows_a_part_of_the_password() {
        for text in [
            "postgres://u:a@secret@h",
            "postgres://h?password=a&secret",
            "postgres://h?password=a&secret=b",
            "postgress://u:secret@h?sslmode=require",
            "password=a secret",
            "password=a secret=b",
            "password='secret",
        ] {
            assert!(!format!("{:#}", parse(text).unwrap_err()).contains("secret"), "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_text_panics(text in r"(postgres://)?(host|password|[]\[=' \\@:/?&%,é])*") {
            let _ = parse(&text);
        }
    }
}
