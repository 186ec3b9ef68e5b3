//! The resolver, with caches of parsed records, and a breaker for when it is down.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mail_auth::common::parse::TxtRecordParser;
use mail_auth::common::resolver::UnwrapTxtRecord;
use mail_auth::hickory_resolver::config::{
    NameServerConfig, ResolveHosts, ResolverConfig, ResolverOpts,
};
use mail_auth::hickory_resolver::proto::rr::{Name, RecordType};
use mail_auth::hickory_resolver::system_conf::read_system_conf;
use mail_auth::{DnsError, Error, MessageAuthenticator, ResolverCache, Txt};

use crate::settings::{Resolver, Settings};
use crate::store::locked;

const CACHED_RECORDS: usize = 4096;
/// Records are kept this long at least, and failures this long exactly.
const BRIEFLY: Duration = Duration::from_secs(30);
const LONGEST_TTL: Duration = Duration::from_secs(3600);
const BETWEEN_PROBES: Duration = Duration::from_secs(5);

pub struct Dns {
    pub resolver: MessageAuthenticator,
    /// Apart, or a sender could have a victim's name cached as the wrong kind of record.
    pub spf: Records,
    pub keys: Records,
    pub dmarc: Records,
    /// For all of one message's lookups.
    pub timeout: Duration,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    is_down: bool,
    next_probe: Option<Instant>,
}

impl Dns {
    pub fn new(settings: &Settings) -> Option<Arc<Self>> {
        let auth = Some(&settings.auth).filter(|auth| auth.dns)?;
        // However DNS stalls, there must be time left to judge the message.
        let timeout =
            Duration::from_millis(auth.timeout_ms.get().into()).min(settings.limits.deadline() / 2);
        let resolver = resolver(&auth.resolvers, timeout)
            .inspect_err(
                |error| tracing::warn!(%error, "senders are not authenticated: set auth.resolvers"),
            )
            .ok()?;
        let [spf, keys, dmarc] =
            std::array::from_fn(|_| Records(quick_cache::sync::Cache::new(CACHED_RECORDS)));
        Some(Arc::new(Self {
            resolver,
            spf,
            keys,
            dmarc,
            timeout,
            health: Mutex::default(),
        }))
    }

    pub fn is_up(self: &Arc<Self>) -> bool {
        let is_down = locked(&self.health).is_down;
        if is_down {
            self.probe();
        }
        !is_down
    }

    /// Looks up a fully qualified name, and remembers a failure.
    pub async fn record<T: TxtRecordParser + Into<Txt> + UnwrapTxtRecord>(
        self: &Arc<Self>,
        name: &str,
        cache: &Records,
        deadline: tokio::time::Instant,
    ) -> mail_auth::Result<Arc<T>> {
        if let Some(known) = cache.get(name) {
            return T::unwrap_txt(known);
        }
        let lookup = tokio::time::timeout_at(deadline, self.resolver.txt_lookup(name, Some(cache)));
        let record = lookup.await.unwrap_or_else(|_| Err(failure()));
        if let Err(error @ Error::Dns(DnsError::Resolver(_))) = &record {
            cache.0.insert(
                name.into(),
                (Txt::Error(error.clone()), Instant::now() + BRIEFLY),
            );
            self.probe();
        }
        record
    }

    /// Any sender can make lookups of its own names fail. So only a question about the root,
    /// which no sender controls, decides whether the resolver is down. No message waits for it.
    fn probe(self: &Arc<Self>) {
        let (now, mut health) = (Instant::now(), locked(&self.health));
        if health.next_probe.is_some_and(|next| now < next) {
            return;
        }
        health.next_probe = Some(now + BETWEEN_PROBES);
        let dns = self.clone();
        tokio::spawn(async move {
            let is_down = dns.ask_for_root().await.is_err();
            match (
                std::mem::replace(&mut locked(&dns.health).is_down, is_down),
                is_down,
            ) {
                (false, true) => tracing::warn!("DNS is down: senders are not authenticated"),
                (true, false) => tracing::info!("DNS is up again"),
                _ => {}
            }
        });
    }

    pub async fn ask_for_root(&self) -> anyhow::Result<()> {
        let resolver = self.resolver.resolver();
        resolver.clear_lookup_cache(Name::root(), RecordType::SOA);
        match resolver.lookup(Name::root(), RecordType::SOA).await {
            Err(error) if !error.is_no_records_found() => Err(error.into()),
            _ => Ok(()),
        }
    }
}

pub fn failure() -> Error {
    Error::Dns(DnsError::Resolver("no answer in time".into()))
}

fn resolver(addresses: &[Resolver], timeout: Duration) -> anyhow::Result<MessageAuthenticator> {
    let server = |Resolver(address): &Resolver| {
        let mut server = NameServerConfig::udp_and_tcp(address.ip());
        server
            .connections
            .iter_mut()
            .for_each(|connection| connection.port = address.port());
        server
    };
    // The system's search list would turn a sender's name into another.
    let servers = match addresses {
        [] => read_system_conf()?.0.name_servers,
        _ => addresses.iter().map(server).collect(),
    };
    let mut options = ResolverOpts::default();
    options.timeout = timeout / 3;
    options.attempts = 1;
    options.cache_size = CACHED_RECORDS as u64;
    options.use_hosts_file = ResolveHosts::Never;
    (options.positive_min_ttl, options.positive_max_ttl) = (Some(BRIEFLY), Some(LONGEST_TTL));
    (options.negative_min_ttl, options.negative_max_ttl) = (Some(BRIEFLY), Some(LONGEST_TTL));
    Ok(MessageAuthenticator::new(
        ResolverConfig::from_name_servers(servers),
        options,
    )?)
}

pub struct Records(quick_cache::sync::Cache<Box<str>, (Txt, Instant)>);

impl ResolverCache<Box<str>, Txt> for Records {
    fn get<Q: Hash + Eq + ?Sized>(&self, name: &Q) -> Option<Txt>
    where
        Box<str>: Borrow<Q>,
    {
        let (record, end) = self.0.get(name)?;
        (Instant::now() < end).then_some(record)
    }

    fn remove<Q: Hash + Eq + ?Sized>(&self, name: &Q) -> Option<Txt>
    where
        Box<str>: Borrow<Q>,
    {
        self.0.remove(name).map(|(_, (record, _))| record)
    }

    /// SPF's `exp=` reads any name as an explanation, which must not displace that name's record.
    fn insert(&self, name: Box<str>, record: Txt, end: Instant) {
        if matches!(record, Txt::Spf(_) | Txt::DomainKey(_) | Txt::Dmarc(_)) {
            self.0.insert(name, (record, end));
        }
    }
}
