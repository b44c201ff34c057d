//! Where a URL points, and how to get there.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use mysql_async::{ClientIdentity, Conn, DriverError, Opts, OptsBuilder, SslOpts};
use n0_core::{ConfigError, Dialect, Error};
use tokio::time::timeout;

use super::error::unreachable;
use super::session::Session;
use crate::engine::{Connection, Engine};
use crate::url::{Url, wrong};

/// The largest row or plan that is read.
const MAX_PACKET_BYTES: usize = 16 << 20;
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// The options that bear on how n0 connects, in lower case and without `-` or `_`.
const OPTIONS: &str = "user username password database db host port socket unixsocket socketpath localsocket sslmode ssl \
    tls usessl requiressl sslaccept verifyservercertificate verifyca verifyidentity sslverifycert sslverifyidentity \
    trustservercertificate sslca sslrootcert serversslcert sslcert sslkey allowcleartextpasswords";

/// Options of other drivers and pools. n0 sets the session up itself, so it has no use for them.
const IGNORED: &str = "allowmultiqueries allowpublickeyretrieval autoreconnect cacheprepstmts characterencoding \
    charactersetresults charset collation compress connectioncollation connectionlimit connectiontimezone connecttimeout \
    createdatabaseifnotexist enabledtlsprotocols encoding interpolateparams loc maxreconnects multiplestatements \
    multistatements nullcatalogmeanscurrent parsetime pool poolmax poolmin pooltimeout prepstmtcachesize \
    prepstmtcachesqllimit readtimeout reconnect rewritebatchedstatements servertimezone sockettimeout tcpkeepalive \
    timeout timezone tinyint1isbit tlsversions usecompression usejdbccomplianttimezoneshift uselegacydatetimecode \
    useserverprepstmts useunicode writetimeout zerodatetimebehavior";

pub(crate) struct Target {
    routes: Vec<Route>,
}

/// One server.
struct Route {
    opts: Opts,
    /// For a server with no TLS, where the URL allows that.
    in_clear: Option<Opts>,
    /// Whether the last attempt found no TLS. The server counts an abandoned handshake against the client's host.
    lacks_tls: AtomicBool,
}

/// MySQL's `ssl-mode`, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

struct Options(Vec<(String, String)>);

impl Target {
    pub(crate) fn parse(text: &str) -> Result<Self, ConfigError> {
        let is_option =
            |key: &str| OPTIONS.split_whitespace().chain(IGNORED.split_whitespace()).any(|known| known == plain(key));
        let url = Url::parse(text, is_option)?;
        if let Some(at) = url.options.iter().position(|(key, _)| !is_option(key)) {
            return Err(wrong(format!(
                "has an option that n0 does not know, in place {}. docs/mysql.md lists the options",
                at + 1
            )));
        }
        let options = Options(url.options.into_iter().map(|(key, value)| (plain(&key), value)).collect());
        let either =
            |part: &str, keys| options.find(keys).or(Some(part)).filter(|text| !text.is_empty()).map(String::from);
        let mode = options.mode()?;
        let cleartext = options.flag("allowcleartextpasswords")? == Some(true);
        if cleartext && mode < Mode::VerifyCa {
            return Err(wrong("sends its password as it is, so it needs `ssl-mode=VERIFY_IDENTITY`"));
        }
        let base = OptsBuilder::default()
            .user(Some(
                either(&url.user, "user username")
                    .ok_or_else(|| wrong("names no user. Write mysql://user:password@host/database"))?,
            ))
            .pass(either(&url.password, "password"))
            .db_name(either(&url.database, "database db"))
            .socket(options.find("socket unixsocket socketpath localsocket"))
            .prefer_socket(false)
            .enable_cleartext_plugin(cleartext)
            .tcp_keepalive(Some(Duration::from_secs(30)))
            .max_allowed_packet(Some(MAX_PACKET_BYTES))
            // Only the driver's own pool reads this, and it would ask the server for it.
            .wait_timeout(Some(0))
            .connect_attribute("program_name", "n0");
        let is_local = options.find("socket unixsocket socketpath localsocket").is_some();
        let tls = if mode == Mode::Disabled || is_local { None } else { Some(options.tls(mode)?) };
        let route = |(host, port): &(String, String)| {
            // Go writes `tcp(host:3306)`.
            let host =
                either(host.trim_start_matches("tcp(").trim_end_matches(')'), "host").unwrap_or("localhost".into());
            let port = either(port.trim_end_matches(')'), "port").map_or(Ok(3306), |port| port.parse());
            let port = port.or(Err(wrong("has a port that is not a number. In a password, write `/` as `%2F`")))?;
            let base = base.clone().ip_or_hostname(host).tcp_port(port);
            Ok(Route {
                in_clear: (mode == Mode::Preferred).then(|| base.clone().into()),
                opts: base.ssl_opts(tls.clone()).into(),
                lacks_tls: AtomicBool::new(false),
            })
        };
        Ok(Self { routes: url.hosts.iter().map(route).collect::<Result<_, ConfigError>>()? })
    }
}

#[async_trait]
impl Engine for Target {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    /// Rows read. A core reads about this many within the default timeout.
    fn default_max_cost(&self) -> f64 {
        20_000_000.0
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        let mut failure = Error::from(wrong("names no host"));
        for route in &self.routes {
            let open = async { Session::start(route.dial().await?).await };
            failure = match timeout(CONNECT_DEADLINE, open).await {
                Ok(Ok(session)) => return Ok(Box::new(session)),
                Ok(Err(error)) => unreachable(error),
                Err(elapsed) => Error::new("cannot connect to MySQL", elapsed),
            };
        }
        Err(failure)
    }
}

impl Route {
    async fn dial(&self) -> mysql_async::Result<Conn> {
        let in_clear = self.in_clear.as_ref();
        let first = in_clear.filter(|_| self.lacks_tls.swap(false, Ordering::Relaxed)).unwrap_or(&self.opts);
        let conn = match (Conn::new(first.clone()).await, in_clear) {
            (Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)), Some(opts)) => {
                Conn::new(opts.clone()).await
            }
            // The server has come to insist on TLS.
            (Err(mysql_async::Error::Server(_)), _) if first.ssl_opts().is_none() && self.opts.ssl_opts().is_some() => {
                Conn::new(self.opts.clone()).await
            }
            (outcome, _) => outcome,
        }?;
        self.lacks_tls.store(conn.opts().ssl_opts().is_none(), Ordering::Relaxed);
        Ok(conn)
    }
}

impl Options {
    /// The last value of any of these keys.
    fn find(&self, keys: &str) -> Option<&str> {
        self.0
            .iter()
            .rev()
            .find(|(key, _)| keys.split(' ').any(|wanted| wanted == key))
            .map(|(_, value)| value.as_str())
    }

    fn flag(&self, keys: &str) -> Result<Option<bool>, ConfigError> {
        let read = |value| match &*plain(value) {
            "true" | "1" | "yes" | "on" => Ok(true),
            "false" | "0" | "no" | "off" => Ok(false),
            _ => Err(wrong(format!("must give `{}` as true or false", keys.replace(' ', "` or `")))),
        };
        self.find(keys).map(read).transpose()
    }

    /// The strictest mode that any driver's spelling asks for.
    fn mode(&self) -> Result<Mode, ConfigError> {
        let mut asked = Vec::new();
        for (key, value) in &self.0 {
            asked.push(match (key.as_str(), &*plain(value)) {
                ("sslmode", "disabled" | "disable" | "none") | ("ssl" | "tls" | "usessl", "false" | "0") => Mode::Disabled,
                ("sslmode" | "tls", "preferred" | "prefer") => Mode::Preferred,
                ("sslmode", "required" | "require" | "trust") | ("usessl", "true" | "1") | ("tls", "skipverify") => Mode::Required,
                ("sslaccept", "acceptinvalidcerts") | ("ssl", r#"{"rejectunauthorized":false}"#) => Mode::Required,
                ("sslmode", "verifyca") => Mode::VerifyCa,
                ("sslmode", "verifyidentity" | "verifyfull") | ("sslaccept", "strict") => Mode::VerifyIdentity,
                ("ssl" | "tls", "true" | "1") if self.flag("trustservercertificate")? == Some(true) => Mode::Required,
                ("ssl" | "tls", "true" | "1" | r#"{"rejectunauthorized":true}"#) => Mode::VerifyIdentity,
                ("sslmode" | "ssl" | "tls" | "usessl" | "sslaccept", _) => {
                    return Err(wrong(format!("has an unknown value for `{key}`. Write `ssl-mode=` with DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")));
                }
                _ => continue,
            });
        }
        let flags = [
            ("requiressl", Mode::Required),
            ("verifyservercertificate verifyca sslverifycert", Mode::VerifyCa),
            ("verifyidentity sslverifyidentity", Mode::VerifyIdentity),
        ];
        for (keys, mode) in flags {
            asked.extend((self.flag(keys)? == Some(true)).then_some(mode));
        }
        let mode = asked.into_iter().max().unwrap_or(Mode::Preferred);
        // Nobody names an authority in order to have it ignored.
        Ok(if mode != Mode::Disabled && self.authority().is_some() { mode.max(Mode::VerifyCa) } else { mode })
    }

    /// With no key beside it, `sslcert` is Prisma's name for the authority's certificate.
    fn authority(&self) -> Option<&str> {
        self.find("sslca sslrootcert serversslcert").or(self.find("sslcert").filter(|_| self.find("sslkey").is_none()))
    }

    fn tls(&self, mode: Mode) -> Result<SslOpts, ConfigError> {
        // The driver takes the process's provider, and would panic in a build that has two and chose neither.
        #[allow(deprecated, reason = "`ring` builds without CMake; what it lacks is post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let file = |option: &str, path: &str| match std::fs::File::open(path) {
            Ok(_) => Ok(PathBuf::from(path).into()),
            Err(error) => Err(wrong(format!("`{option}` must name a PEM file: {error}"))),
        };
        let identity = self.find("sslcert").zip(self.find("sslkey"));
        let identity = identity.map(|(certificate, key)| {
            Ok::<_, ConfigError>(ClientIdentity::new(file("ssl-cert", certificate)?, file("ssl-key", key)?))
        });
        let roots = match self.authority() {
            Some(path) => vec![file("ssl-ca", path)?],
            None if mode < Mode::VerifyCa => Vec::new(),
            None => rustls_native_certs::load_native_certs()
                .certs
                .into_iter()
                .filter(is_usable)
                .map(|root| root.to_vec().into())
                .collect(),
        };
        Ok(SslOpts::default()
            .with_disable_built_in_roots(!roots.is_empty())
            .with_root_certs(roots)
            .with_client_identity(identity.transpose()?)
            .with_danger_accept_invalid_certs(mode < Mode::VerifyCa)
            .with_danger_skip_domain_validation(mode < Mode::VerifyIdentity)
            // The driver skips a wrong name only if rustls's message has this word. It now has just the expected name.
            .with_danger_tls_hostname_override((mode == Mode::VerifyCa).then_some("NotValidForName")))
    }
}

/// The driver refuses a whole list for one root that it cannot read.
fn is_usable(root: &rustls::pki_types::CertificateDer<'static>) -> bool {
    rustls::RootCertStore::empty().add(root.clone()).is_ok()
}

fn plain(word: &str) -> String {
    word.replace(['-', '_', ' '], "").to_ascii_lowercase()
}
