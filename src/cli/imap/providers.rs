//! The large mail providers' servers.

pub struct Provider {
    pub name: &'static str,
    pub server: &'static str,
    domains: &'static [&'static str],
    /// Whether it refuses the password of its web site.
    pub needs_app_password: bool,
    pub oauth: Option<OAuth>,
}

pub struct OAuth {
    pub consent_page: &'static str,
    pub token_url: &'static str,
    pub needs_client_secret: bool,
    /// Whether it takes no password at all.
    pub is_required: bool,
}

const fn plain(
    name: &'static str,
    server: &'static str,
    domains: &'static [&'static str],
    needs_app_password: bool,
) -> Provider {
    Provider {
        name,
        server,
        domains,
        needs_app_password,
        oauth: None,
    }
}

#[rustfmt::skip]
pub const PROVIDERS: &[Provider] = &[
    Provider {
        oauth: Some(OAuth {
            consent_page: "https://accounts.google.com/o/oauth2/v2/auth\
                ?scope=https://mail.google.com/&access_type=offline&prompt=consent",
            token_url: "https://oauth2.googleapis.com/token",
            needs_client_secret: true,
            is_required: false,
        }),
        ..plain("google", "imap.gmail.com", &["gmail.com", "googlemail.com"], true)
    },
    Provider {
        oauth: Some(OAuth {
            consent_page: "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/authorize\
                ?scope=https://outlook.office.com/IMAP.AccessAsUser.All%20offline_access",
            token_url: "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
            needs_client_secret: false,
            is_required: true,
        }),
        ..plain("microsoft", "outlook.office365.com",
            &["outlook.com", "hotmail.com", "hotmail.co.uk", "live.com", "msn.com"], false)
    },
    plain("yahoo", "imap.mail.yahoo.com", &["yahoo.com", "yahoo.co.uk", "ymail.com"], true),
    plain("aol", "imap.aol.com", &["aol.com"], true),
    plain("icloud", "imap.mail.me.com", &["icloud.com", "me.com", "mac.com"], true),
    plain("fastmail", "imap.fastmail.com", &["fastmail.com", "fastmail.fm"], true),
    plain("zoho", "imap.zoho.com", &["zoho.com", "zohomail.com"], false),
    plain("gmx", "imap.gmx.net", &["gmx.net", "gmx.de", "gmx.at", "gmx.ch"], false),
    plain("web.de", "imap.web.de", &["web.de"], false),
    plain("mailbox.org", "imap.mailbox.org", &["mailbox.org"], false),
    plain("yandex", "imap.yandex.com", &["yandex.com", "yandex.ru"], true),
];

pub fn of_address(address: &str) -> Option<&'static Provider> {
    let domain = address.rsplit_once('@')?.1.to_lowercase();
    PROVIDERS.iter().find(|it| it.domains.contains(&&*domain))
}

/// `text` is a provider's name or its server's.
pub fn named(text: &str) -> Option<&'static Provider> {
    let text = text.to_lowercase();
    PROVIDERS
        .iter()
        .find(|it| [it.name, it.server].contains(&&*text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_is_known_by_an_address_its_name_or_its_server() {
        assert_eq!(
            of_address("Ana@GMail.com").unwrap().server,
            "imap.gmail.com"
        );
        assert!(of_address("ana@notgmail.com").is_none());
        assert_eq!(named("Microsoft").unwrap().server, "outlook.office365.com");
        assert_eq!(named("imap.aol.com").unwrap().name, "aol");
    }
}
