//! One message as every signal sees it: who claims to have sent it, and whose its links are.

use rustc_hash::FxHashMap;

use super::brands::BrandId;
use super::spelling::{label_of, words};
use super::{Authentication, Knowledge, Service};
use crate::mail::{Address, Domain, Link, LinkPlace, Mailbox, Message};

/// More of a display name or a subject than any client shows.
const WORDS_SHOWN: usize = 40;

/// Whose a link's target is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Sender,
    /// The reader's own organisation or network, or the mailing list that carried the message.
    Reader,
    /// A listed brand other than the sender, or a government.
    Brand,
    Service(Service),
    Stranger,
}

pub struct CaseLink<'a> {
    pub link: &'a Link,
    pub owner: Owner,
    /// The URL model's log-odds, if it read this link.
    pub risk: Option<f32>,
    is_offered: bool,
}

impl CaseLink<'_> {
    /// Whether the sender put this link before the reader, rather than quoting or hiding it.
    pub fn is_offered(&self) -> bool {
        self.is_offered
    }

    /// Whether the link hides its target behind words or a picture.
    pub fn is_button(&self) -> bool {
        is_button(self.link)
    }

    /// Whether anybody at all could be behind the link.
    pub fn is_unknown(&self) -> bool {
        match self.owner {
            Owner::Stranger => true,
            Owner::Service(service) => !matches!(service, Service::Common | Service::ClickTracker),
            _ => false,
        }
    }
}

pub struct Case<'a> {
    pub message: &'a Message,
    pub links: Vec<CaseLink<'a>>,
    /// The sender's domain as a client shows it, even from a From header with several entries.
    pub sender: Option<&'a Domain>,
    /// The URL model's log-odds for the sender's domain, if it read it.
    pub sender_risk: Option<f32>,
    pub(super) knowledge: &'a Knowledge,
    pub(super) authentication: &'a Authentication,
    pub(super) recipients: Vec<&'a Address>,
    /// The protected domains and the recipients' own, less free mail.
    pub(super) own_domains: Vec<&'a Domain>,
    pub(super) name: String,
    pub(super) name_words: Vec<String>,
    pub(super) subject_words: Vec<String>,
    /// The one author's domain passed SPF, DKIM or DMARC in its own name.
    pub(super) is_authenticated: bool,
    /// The brands whose domain the sender's is.
    pub(super) sender_brands: Vec<BrandId>,
    /// The recipients come from the envelope, and not from headers that the sender wrote.
    has_envelope: bool,
    name_fits_domain: bool,
    pub(super) has_free_mail: bool,
    has_borrowed_address: bool,
    is_list_post: bool,
}

impl<'a> Case<'a> {
    /// With no `envelope` recipients, To and Cc stand in.
    pub fn new(
        message: &'a Message,
        authentication: &'a Authentication,
        envelope: &'a [Address],
        knowledge: &'a Knowledge,
    ) -> Self {
        let headers = &message.headers;
        let sender = headers
            .from
            .iter()
            .find_map(|entry| Some(&entry.address.as_ref()?.domain));
        // Bulk mail is addressed to its own sender, and sent to its readers as a blind copy.
        let listed = headers
            .to
            .iter()
            .filter_map(|entry| entry.address.as_ref())
            .filter(|address| Some(*address) != headers.author());
        let recipients: Vec<&Address> = if envelope.is_empty() {
            listed.take(WORDS_SHOWN).collect()
        } else {
            envelope.iter().take(WORDS_SHOWN).collect()
        };
        let theirs = recipients
            .iter()
            .map(|address| &address.domain)
            .filter(|domain| !knowledge.services.is_shared(domain));
        let mut own_domains: Vec<&Domain> = theirs.chain(&knowledge.protected_domains).collect();
        own_domains.sort();
        own_domains.dedup();
        let name = headers
            .from
            .iter()
            .take(4)
            .map(shown_name)
            .collect::<Vec<_>>()
            .join(" ");
        let shown = |text: &str| {
            words(&text[..text.floor_char_boundary(300)])
                .into_iter()
                .take(WORDS_SHOWN)
                .collect()
        };
        let mut case = Self {
            message,
            links: Vec::new(),
            sender,
            sender_risk: None,
            knowledge,
            authentication,
            recipients,
            own_domains,
            name_words: shown(&name),
            name: name.trim().to_owned(),
            subject_words: shown(&headers.subject),
            is_authenticated: authentication.proven_author(headers).is_some(),
            sender_brands: Vec::new(),
            has_envelope: !envelope.is_empty(),
            name_fits_domain: false,
            has_free_mail: false,
            has_borrowed_address: false,
            is_list_post: false,
        };
        // A mail provider writes from subdomains, where its customers have no mailboxes.
        let is_provider = sender.is_some_and(|sender| {
            sender.as_str() != sender.site() && case.name_fits(label_of(sender.site()))
        });
        case.has_free_mail = case.sender_is(Service::FreeMail) && !is_provider;
        case.has_borrowed_address = case.has_free_mail || case.sender_is(Service::FreeHosting);
        case.name_fits_domain = sender.is_some_and(|sender| case.is_called_after(sender));
        if !case.has_borrowed_address() {
            case.sender_brands = sender
                .iter()
                .flat_map(|domain| knowledge.brands.owners(domain))
                .collect();
        }
        if let Some(provider) = sender.filter(|_| case.sender_is(Service::FreeMail) && is_provider)
        {
            let namings = knowledge.brands.named_in(&words(label_of(provider.site())));
            case.sender_brands
                .extend(namings.iter().map(|naming| naming.brand));
        }
        let mut by_host = FxHashMap::default();
        let owned = |link: &'a Link| {
            let service = knowledge.services.of_link(link);
            let owner = *by_host
                .entry((
                    link.url.host_str(),
                    service,
                    is_button(link),
                    headers.list_post.is_some() && is_list_footer(link),
                ))
                .or_insert_with(|| case.owner_of(link, service));
            // Where the two versions differ, some readers see the other one, and its links.
            let is_offered = match link.place {
                LinkPlace::Quoted => false,
                LinkPlace::Unseen => !message.other_text.is_empty(),
                _ => true,
            };
            CaseLink {
                link,
                owner,
                risk: None,
                is_offered,
            }
        };
        case.links = message.links.iter().map(owned).collect();
        // A link in a quotation is somebody else's, unless the message offers nothing but that.
        if !case
            .offered_links()
            .any(|link| link.is_unknown() || matches!(link.owner, Owner::Sender | Owner::Reader))
        {
            for quoted in case
                .links
                .iter_mut()
                .filter(|link| link.link.place == LinkPlace::Quoted)
            {
                quoted.is_offered = headers.list_post.is_none() || quoted.is_button();
            }
        }
        let has_strange_button = case
            .offered_links()
            .any(|link| link.is_unknown() && link.is_button());
        case.is_list_post =
            headers.list_post.is_some() && !(has_strange_button && headers.references.is_empty());
        case
    }

    fn owner_of(&self, link: &Link, service: Option<Service>) -> Owner {
        let Some(domain) = &link.domain else {
            let is_local = match link.url.host() {
                Some(url::Host::Ipv4(ip)) => {
                    ip.is_private() || ip.is_loopback() || ip.is_link_local()
                }
                Some(url::Host::Ipv6(ip)) => ip.is_unique_local() || ip.is_loopback(),
                _ => false,
            };
            return if is_local {
                Owner::Reader
            } else {
                Owner::Stranger
            };
        };
        let is_user_content = service.is_some_and(|service| service < Service::ClickTracker);
        let list = self.message.headers.list_post.as_ref();
        let is_certain = self.has_envelope
            || self
                .knowledge
                .protected_domains
                .iter()
                .any(|own| own.site() == domain.site());
        // The sender writes To and List-Post, so they vouch only for links that show their target.
        let is_readers = self.is_own(domain) && (is_certain || !is_button(link))
            || list.is_some_and(|list| list.domain.site() == domain.site()) && is_list_footer(link);
        match service {
            _ if self.is_authenticated
                && !self.has_free_mail
                && self.has_borrowed_address
                && self.sender == Some(domain) =>
            {
                Owner::Sender
            }
            Some(service) if is_user_content => Owner::Service(service),
            _ if self.is_senders(domain) => Owner::Sender,
            Some(service) => Owner::Service(service),
            None if is_readers || !is_reachable(domain) => Owner::Reader,
            None if self.knowledge.brands.owners(domain).next().is_some()
                || domain.as_str().ends_with(".gov") =>
            {
                Owner::Brand
            }
            None => Owner::Stranger,
        }
    }

    /// The same site, the same brand, or an unlisted sender's name under another ending.
    pub(super) fn is_senders(&self, domain: &Domain) -> bool {
        let Some(sender) = self.sender.filter(|_| !self.has_borrowed_address()) else {
            return false;
        };
        if sender.site() == domain.site() {
            return true;
        }
        if !self.sender_brands.is_empty() {
            return self
                .knowledge
                .brands
                .owners(domain)
                .any(|owner| self.sender_brands.contains(&owner));
        }
        let (ours, theirs) = (label_of(sender.site()), label_of(domain.site()));
        let is_sibling = ours == theirs
            || ours.len().min(theirs.len()) >= 5
                && (ours.contains(theirs) || theirs.contains(ours));
        let is_customers = self
            .customer()
            .is_some_and(|customer| customer.site() == domain.site());
        let is_tenants =
            self.sender_is(Service::ClickTracker) && label_of(sender.as_str()) == theirs;
        // A forger can register a sibling of any name, so the sender must really be who it says.
        (is_sibling || is_customers || is_tenants)
            && self.is_authenticated
            && self.knowledge.brands.owners(domain).next().is_none()
    }

    /// The firm that a platform sends this message for: it is named as the sender and gets the replies.
    pub(super) fn customer(&self) -> Option<&Domain> {
        let domain = &self.message.headers.reply_to.first()?.domain;
        let is_firm = !self.knowledge.services.is_shared(domain)
            && self.knowledge.brands.owners(domain).next().is_none()
            && !self.is_own(domain);
        (self.is_authenticated && is_firm && self.name_fits(label_of(domain.site())))
            .then_some(domain)
    }

    /// The display name is no office's, and the mailbox is called after it.
    pub(super) fn is_from_person(&self) -> bool {
        let author = self.message.headers.author();
        self.name_words.len() >= 2
            && !self.has_office_name()
            && author
                .is_some_and(|author| self.name_fits(&author.local.replace(['.', '_', '-'], "")))
    }

    pub(super) fn is_own(&self, domain: &Domain) -> bool {
        self.own_domains
            .iter()
            .any(|own| own.site() == domain.site())
    }

    pub(super) fn sender_is(&self, service: Service) -> bool {
        self.sender
            .is_some_and(|domain| self.knowledge.services.is(domain, service))
    }

    /// Anyone can have an address at the sender's domain, so proving it proves little.
    pub fn has_borrowed_address(&self) -> bool {
        self.has_borrowed_address
    }

    pub(super) fn is_verified_brand(&self) -> bool {
        self.is_authenticated && !self.sender_brands.is_empty()
    }

    /// Lists rewrite From and Reply-To and break signatures. Anyone can add their headers, so
    /// this only ever excuses those effects, and not in a new post with a button to a stranger.
    pub(super) fn is_list_post(&self) -> bool {
        self.is_list_post
    }

    pub(super) fn offered_links(&self) -> impl Iterator<Item = &CaseLink<'a>> + Clone {
        self.links.iter().filter(|link| link.is_offered())
    }

    pub(super) fn sender_text(&self) -> &str {
        self.sender.map_or("an unreadable address", Domain::as_str)
    }

    /// Whether the display name is what the domain's owner would be called.
    pub(super) fn name_fits_domain(&self) -> bool {
        self.name_fits_domain
    }

    fn is_called_after(&self, sender: &Domain) -> bool {
        let label = label_of(sender.site());
        // On a shared service, whoever signs up chooses the subdomain.
        let host = if self.knowledge.services.is_shared(sender) {
            label
        } else {
            sender
                .as_str()
                .rsplit_once('.')
                .map_or(label, |(rest, _)| rest)
        };
        let is_named_part = |part: &str| {
            self.knowledge.cues.office(part).is_none()
                && self.name_words.iter().any(|word| word == part)
        };
        !self.has_borrowed_address
            && (self.name_fits(&host.replace(['-', '.'], ""))
                || self.name_fits(label)
                || label.starts_with("xn--")
                    && self.name_fits(&words(&idna::domain_to_unicode(label).0).concat())
                || label.split('-').any(is_named_part)
                || self.name_words.is_empty() && self.names_itself_in_subject())
    }

    pub(super) fn names_itself_in_subject(&self) -> bool {
        let label = self
            .sender
            .map(|sender| label_of(sender.site()).replace('-', ""))
            .unwrap_or_default();
        label.len() >= 4 && self.subject_words.concat().contains(&label)
    }

    /// The sender signs only as "Support" or the like, which claims nothing.
    pub(super) fn has_only_an_office(&self) -> bool {
        !self.name_words.is_empty()
            && self
                .name_words
                .iter()
                .all(|word| self.knowledge.cues.office(word).is_some())
    }

    /// Whether a link opens the sender's own corner of a supplier's site: `firm.supplier.example`.
    pub(super) fn is_senders_tenancy(&self, link: &CaseLink) -> bool {
        let (Some(author), Some(host)) = (self.message.headers.author(), &link.link.domain) else {
            return false;
        };
        let tenant = label_of(host.as_str());
        let is_named_so = |domain: &Domain| {
            let label = label_of(domain.site());
            label.len() >= 5 && tenant.starts_with(label)
        };
        self.is_authenticated
            && match link.owner {
                // Whoever breaks into a firm's mailbox can put up a free page under the firm's name.
                Owner::Service(Service::FreeHosting) => {
                    self.has_free_mail
                        && self.is_from_person()
                        && tenant.len() >= 6
                        && author.local.replace('.', "").contains(tenant)
                }
                Owner::Stranger | Owner::Service(Service::FileSharing) => {
                    host.as_str() != host.site()
                        && !self.has_borrowed_address
                        && is_named_so(&author.domain)
                }
                Owner::Service(Service::FormBuilder) => self.customer().is_some_and(is_named_so),
                _ => false,
            }
    }

    /// The brand that the sender's domain is called after. Several may share a domain, or an ending.
    pub(super) fn sender_brand_name(&self) -> Option<&str> {
        let site = self.sender.filter(|_| self.has_brands_address())?.site();
        let mut names = self
            .sender_brands
            .iter()
            .map(|brand| self.knowledge.brands.name(*brand));
        Some(
            names
                .find(|name| site.replace('-', "").contains(&words(name).concat()))
                .unwrap_or(site),
        )
    }

    /// Whether the sender's domain is a listed brand's, whoever really sent the message.
    pub fn has_brands_address(&self) -> bool {
        !self.sender_brands.is_empty()
    }

    /// Whether `handle` holds a telling word of the display name, or spells its initials.
    pub(super) fn name_fits(&self, handle: &str) -> bool {
        let telling = self
            .name_words
            .iter()
            .filter(|word| self.knowledge.cues.office(word).is_none());
        let initials: String = self
            .name_words
            .iter()
            .filter_map(|word| word.chars().next())
            .collect();
        let in_handle = |word: &String| {
            word.len() >= 3 && handle.contains(&word[..word.floor_char_boundary(6)])
                || word == handle
        };
        telling.clone().any(in_handle)
            || handle.len() >= 3 && self.name_words.concat().contains(handle)
            || initials.len() >= 2
                && handle.len() <= initials.len() + 1
                && handle.starts_with(&initials)
    }

    pub(super) fn has_office_name(&self) -> bool {
        self.name_words
            .iter()
            .any(|word| self.knowledge.cues.office(word).is_some())
    }
}

/// A name that only repeats the address says nothing.
fn shown_name(entry: &Mailbox) -> &str {
    let is_repeat = entry.address.is_some() && Address::parse(&entry.name) == entry.address;
    if is_repeat { "" } else { &entry.name }
}

fn is_list_footer(link: &Link) -> bool {
    let url = link.url.as_str();
    !is_button(link)
        && [
            "list",
            "subscri",
            "mailman",
            "archive",
            "group",
            "pipermail",
        ]
        .iter()
        .any(|word| url.contains(word))
}

fn is_button(link: &Link) -> bool {
    link.place != LinkPlace::Text && link.shown.is_none()
}

/// Names under the endings reserved for examples stand for public ones in trials and drills.
pub(super) fn is_reachable(domain: &Domain) -> bool {
    domain.is_public()
        || [".example", ".test", ".invalid"]
            .iter()
            .any(|ending| domain.as_str().ends_with(ending))
}
