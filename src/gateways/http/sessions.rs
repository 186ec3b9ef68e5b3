//! Logging in and out. Sessions are held in memory, so a restart ends them.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::header::{COOKIE, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::access::{FORWARDED_FOR, ensure_from_page};
use super::body::Sent;
use super::guard::text;
use super::{Peer, Problem, Routes, Site, State};
use crate::store::{Account, Id, Role, blocking, locked};

const COOKIE_START: &str = "phishweir_session=";
const SESSION_LASTS: Duration = Duration::from_secs(12 * 3600);
const MOST_TRIES: u32 = 10;
const TRIES_COUNT_FOR: Duration = Duration::from_secs(600);

pub struct Sessions {
    /// By the hash of the cookie: the account as it was at the login, and the time of that.
    open: Mutex<HashMap<Id, (Account, Instant)>>,
    /// By client: the logins that have not succeeded, and the time of the first.
    tries: Mutex<HashMap<IpAddr, (u32, Instant)>>,
    /// One password at a time, so that guessing cannot take the processor from mail.
    hashing: Arc<Semaphore>,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            open: Mutex::default(),
            tries: Mutex::default(),
            hashing: Arc::new(Semaphore::new(1)),
        }
    }
}

impl Sessions {
    /// Counts a try before it is checked, so that tries in parallel count too.
    fn may_try(&self, client: IpAddr) -> bool {
        let mut tries = locked(&self.tries);
        tries.retain(|_, (_, first)| first.elapsed() < TRIES_COUNT_FOR);
        let (count, _) = tries.entry(client).or_insert((0, Instant::now()));
        let may = *count < MOST_TRIES;
        *count += u32::from(may);
        may
    }

    /// Gives the cookie's value.
    fn begin(&self, account: Account, client: IpAddr) -> String {
        if let Some((count, _)) = locked(&self.tries).get_mut(&client) {
            *count = count.saturating_sub(1);
        }
        let (secret, mut open) = (hex::encode(rand::random::<[u8; 32]>()), locked(&self.open));
        open.retain(|_, (_, since)| since.elapsed() < SESSION_LASTS);
        open.insert(Id::of(&[&secret]), (account, Instant::now()));
        secret
    }
}

impl Site {
    /// A session ends when its account is removed or replaced.
    pub(super) async fn logged_in(&self, headers: &HeaderMap) -> anyhow::Result<Option<Account>> {
        let session = cookies(headers).find_map(|id| locked(&self.sessions.open).get(&id).cloned());
        let Some((then, _)) = session.filter(|(_, since)| since.elapsed() < SESSION_LASTS) else {
            return Ok(None);
        };
        let now = self.service.desk.memory.accounts.named(&then.name).await?;
        Ok(now.filter(|now| *now == then))
    }

    /// A proxy adds its client's address last. One IPv6 client has a whole /64.
    fn client(&self, Peer(peer): Peer, headers: &HeaderMap) -> IpAddr {
        let is_proxy = self.settings.proxies.contains(peer)
            || peer.is_loopback() && self.settings.public_url.is_some();
        let last = headers.get_all(FORWARDED_FOR).into_iter().next_back();
        let named = last.and_then(|it| it.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
        match named.filter(|_| is_proxy).unwrap_or(peer).to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        }
    }
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = Id> {
    // Other programs' cookies for the same host need not be ASCII.
    let lines = headers.get_all(COOKIE).into_iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let ours =
        pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(COOKIE_START));
    ours.map(|secret| Id::of(&[secret]))
}

pub fn routes() -> Routes {
    Routes::new().route("/v1/session", get(show).post(log_in).delete(log_out))
}

async fn show(site: State, headers: HeaderMap) -> Result<Json<Value>, Problem> {
    let name = site.logged_in(&headers).await?.map(|account| account.name);
    let accounts = site.service.desk.memory.accounts.all().await?;
    let has_analysts = accounts.iter().any(|account| account.role == Role::Analyst);
    Ok(Json(json!({ "name": name, "has_analysts": has_analysts })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Login {
    name: String,
    password: String,
}

async fn log_in(
    site: State,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    Sent(login): Sent<Login>,
) -> Result<impl IntoResponse, Problem> {
    ensure_from_page(&headers)?;
    let client = site.client(peer, &headers);
    if !site.sessions.may_try(client) {
        let text = "too many wrong passwords; try again in ten minutes";
        return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, text));
    }
    let account = site.service.desk.memory.accounts.named(&login.name).await?;
    let turn = site.sessions.hashing.clone().acquire_owned().await;
    let opened = blocking(move || {
        let _turn = turn;
        Ok(Account::opened_by(account, &login.password))
    });
    let Some(account) = opened.await? else {
        // Not the name, which is sometimes a password in the wrong field.
        tracing::warn!(%client, "refused a login");
        let text = "wrong name or password";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, text));
    };
    tracing::info!(%client, name = account.name, "logged in");
    let answer = Json(json!({ "name": account.name, "has_analysts": true }));
    let is_secure = text(&headers, ORIGIN).is_some_and(|it| it.starts_with("https:"));
    // With no Path it holds for the API alone, under whatever prefix a proxy gives that.
    let cookie = format!(
        "{COOKIE_START}{}; HttpOnly; SameSite=Strict{}",
        site.sessions.begin(account, client),
        if is_secure { "; Secure" } else { "" }
    );
    Ok(([(SET_COOKIE, cookie)], answer))
}

async fn log_out(site: State, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    ensure_from_page(&headers)?;
    for id in cookies(&headers) {
        locked(&site.sessions.open).remove(&id);
    }
    let cookie = format!("{COOKIE_START}; Max-Age=0");
    Ok(([(SET_COOKIE, cookie)], Json(json!({}))))
}
