//! What every request passes before it reaches the gateway: its `Host` and `Origin`, its principal, its size.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::response::Response;
use bytes::{Buf, Bytes};
use http::header::{HOST, ORIGIN, WWW_AUTHENTICATE};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Request, StatusCode, Uri};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use n0_core::{Code, ConfigError, Principal, Rejection};
use serde::Deserialize;

use crate::reply;

/// Room for the default limits on SQL and parameters, written with JSON's escapes.
pub(crate) const BODY_BYTES: usize = 1 << 20;

/// Who may reach the HTTP services, and the limits on their requests.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct HttpSettings {
    /// The names in a `Host` header that are served, beside the loopback ones: `n0.example.com` on any port,
    /// `n0.example.com:8443`, or `*` for all. The check keeps a web page from reaching a private server by DNS
    /// rebinding.
    pub allowed_hosts: Vec<String>,
    /// The web origins whose pages may call, such as `https://app.example.com`, beside the server's own.
    pub allowed_origins: Vec<String>,
    /// Bytes in a request's body.
    pub body_bytes: usize,
    /// How long a client may take to send its headers, to send its body, or to read the reply. [`serve`](crate::serve)
    /// also closes a connection that idles for this long.
    pub client_timeout_ms: u64,
    /// The connections that [`serve`](crate::serve) keeps open. Further ones wait to be accepted, and until they are, each
    /// reply ends its connection.
    pub max_connections: usize,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            body_bytes: BODY_BYTES,
            client_timeout_ms: 15_000,
            max_connections: 1_000,
        }
    }
}

impl HttpSettings {
    /// Refuses entries that could never match, and numbers that leave no room for a request.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let is_host = |host: &str| host == "*" || host.parse::<Authority>().is_ok() && !host.contains(['*', '@']);
        if let Some(host) = self.allowed_hosts.iter().find(|host| !is_host(host)) {
            let problem = format!("`{host}` is not a host name; write it as `n0.example.com`");
            return Err(ConfigError::new("allowed_hosts", problem));
        }
        if let Some(origin) = self.allowed_origins.iter().find(|origin| Origin::parse(origin).is_none()) {
            let problem = format!("`{origin}` is not an origin; write it as `https://app.example.com`");
            return Err(ConfigError::new("allowed_origins", problem));
        }
        ConfigError::check_ranges([
            ("body_bytes", self.body_bytes as u64, 1_024..=1 << 28),
            ("client_timeout_ms", self.client_timeout_ms, 1..=1 << 28),
            ("max_connections", self.max_connections as u64, 1..=1 << 28),
        ])
    }

    /// Whether `allowed_origins` holds this `Origin` header, for a host's CORS layer.
    pub fn allows_origin(&self, origin: &HeaderValue) -> bool {
        let listed =
            |origin| self.allowed_origins.iter().any(|allowed| Origin::parse(allowed).as_ref() == Some(&origin));
        origin.to_str().ok().and_then(Origin::parse).is_some_and(listed)
    }

    pub(crate) fn client_timeout(&self) -> Duration {
        Duration::from_millis(self.client_timeout_ms)
    }

    /// The caller, and the request with its whole body; or the reply that turns it away.
    pub(crate) async fn admit(&self, request: Request<Body>) -> Result<(Principal, Parts, Bytes), Box<Response>> {
        let refuse = |status, code, message: &str| Box::new(reply::turn_away(status, Rejection::new(code, message)));
        let (parts, body) = request.into_parts();
        if let Err(message) = self.check_site(&parts) {
            return Err(refuse(StatusCode::FORBIDDEN, Code::Unauthorized, &message));
        }
        let Some(principal) = parts.extensions.get::<Principal>().cloned() else {
            let message = "The request has no principal. The host must add `JwtLayer`, or insert a `Principal` itself.";
            let mut response = refuse(StatusCode::UNAUTHORIZED, Code::Unauthorized, message);
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return Err(response);
        };
        let too_large = || {
            let message = format!("The request is over {} bytes. Send less SQL or fewer `params`.", self.body_bytes);
            refuse(StatusCode::PAYLOAD_TOO_LARGE, Code::TooLarge, &message)
        };
        if body.size_hint().lower() > self.body_bytes as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(self.client_timeout(), Limited::new(body, self.body_bytes).collect()).await {
            Ok(Ok(body)) => {
                let mut body = body.to_bytes();
                body.advance(body.len() - without_bom(&body).len());
                Ok((principal, parts, body))
            }
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(_)) => Err(refuse(StatusCode::BAD_REQUEST, Code::BadRequest, "The body broke off. Send it again.")),
            Err(_) => {
                let message = format!("The body did not arrive in {} ms. Send it at once.", self.client_timeout_ms);
                Err(refuse(StatusCode::REQUEST_TIMEOUT, Code::BadRequest, &message))
            }
        }
    }

    fn check_site(&self, parts: &Parts) -> Result<(), String> {
        let host = authority(&parts.uri, &parts.headers).ok_or("Send a `Host` header that names this server.")?;
        let listed = |allowed: &String| {
            allowed == "*" || allowed.eq_ignore_ascii_case(host.host()) || allowed.eq_ignore_ascii_case(host.as_str())
        };
        if !is_loopback(host.host()) && !self.allowed_hosts.iter().any(listed) {
            return Err(format!(
                "This server does not answer as `{host}`. Its operator can add that to `allowed_hosts`."
            ));
        }
        // Under `*`, a page that has rebound its name is of the same origin as the server.
        let own = |origin: &HeaderValue| {
            let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            authority.is_some_and(|(_, authority)| host == *authority)
                && !self.allowed_hosts.iter().any(|allowed| allowed == "*")
        };
        match parts.headers.get_all(ORIGIN).iter().all(|origin| own(origin) || self.allows_origin(origin)) {
            true => Ok(()),
            false => Err("Pages of that `Origin` may not call. The operator can add it to `allowed_origins`.".into()),
        }
    }
}

#[derive(PartialEq)]
struct Origin {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.to_ascii_lowercase().parse().ok()?;
        let (scheme, host) = (uri.scheme_str()?, uri.host()?);
        let port = uri.port_u16().filter(|port| !matches!((scheme, port), ("http", 80) | ("https", 443)));
        let bare = uri.path() == "/" && !text.contains(['*', '@', '?']);
        bare.then(|| Self { scheme: scheme.into(), host: host.into(), port })
    }
}

/// HTTP/1 names the server in `Host`, and HTTP/2 in the URI.
pub(crate) fn authority(uri: &Uri, headers: &HeaderMap) -> Option<Authority> {
    match headers.get(HOST) {
        Some(host) => Authority::try_from(host.as_bytes()).ok().filter(|host| !host.as_str().contains('@')),
        None => uri.authority().cloned(),
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub(crate) fn without_bom(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}
