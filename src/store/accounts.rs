//! Who may use the review page and the API. Only hashes of passwords and tokens are stored.

use std::sync::{Arc, Mutex};

use anyhow::{anyhow, ensure};
use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use super::{Away, Id, Shelf, Store, locked};

const MAX_NAME_CHARS: usize = 64;
const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 12..=1000;
const TOKEN_PREFIX: &str = "phishweir_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Logs in with a password.
    Analyst,
    /// A program that may do all that an analyst may.
    Token,
    /// A program that may only ask for verdicts.
    ScanToken,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub role: Role,
    pub added: Timestamp,
    /// A password's Argon2id, as a PHC string, or a token's SHA-256.
    hash: String,
}

impl Account {
    pub fn with_password(name: &str, password: &str) -> anyhow::Result<Self> {
        ensure!(
            PASSWORD_CHARS.contains(&password.chars().count()),
            "a password needs {} to {} characters",
            PASSWORD_CHARS.start(),
            PASSWORD_CHARS.end()
        );
        Self::new(name, Role::Analyst, hash_password(password)?)
    }

    /// The token names its account, which is then found without a search.
    pub fn with_token(name: &str, role: Role) -> anyhow::Result<(Self, String)> {
        let secret = hex::encode(rand::random::<[u8; 32]>());
        let token = format!("{TOKEN_PREFIX}{}_{secret}", Self::id(name));
        Ok((Self::new(name, role, hash_token(&token))?, token))
    }

    fn new(name: &str, role: Role, hash: String) -> anyhow::Result<Self> {
        let is_fit = |c: char| c.is_alphanumeric() || "._-@+".contains(c);
        let name = folded(name);
        ensure!(
            (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && name.chars().all(is_fit),
            "a name is up to {MAX_NAME_CHARS} letters, digits or any of . _ - @ +"
        );
        Ok(Self {
            name,
            role,
            added: Timestamp::now(),
            hash,
        })
    }

    pub fn id(name: &str) -> Id {
        Id::of(&["account", &folded(name)])
    }

    /// Slow on purpose, and as slow where there is no such account, so that time tells nothing.
    pub fn opened_by(account: Option<Self>, password: &str) -> Option<Self> {
        let Some(account) = account.filter(|it| it.role == Role::Analyst) else {
            _ = std::hint::black_box(hash_password(password));
            return None;
        };
        let verified = Argon2::default().verify_password(&composed(password), &*account.hash);
        verified.ok().map(|()| account)
    }
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase().nfc().collect()
}

/// Keyboards differ in how they write an accented letter.
fn composed(password: &str) -> Vec<u8> {
    String::from_iter(password.nfc()).into()
}

fn hash_password(password: &str) -> anyhow::Result<String> {
    let salt: [u8; 16] = rand::random();
    let hash = Argon2::default().hash_password_with_salt(&composed(password), &salt);
    let hash = hash.map_err(|error| anyhow!("cannot hash the password: {error}"))?;
    Ok(hash.to_string())
}

fn hash_token(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

pub struct Accounts {
    store: Arc<dyn Store>,
    /// As last read, so that programs can still ask for verdicts while the database is away.
    seen: Mutex<FxHashMap<Id, Account>>,
}

impl Accounts {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let seen = Mutex::default();
        Self { store, seen }
    }

    pub async fn named(&self, name: &str) -> anyhow::Result<Option<Account>> {
        self.get(Account::id(name)).await
    }

    pub async fn of_token(&self, token: &str) -> anyhow::Result<Option<Account>> {
        let parts = token
            .strip_prefix(TOKEN_PREFIX)
            .and_then(|it| it.split_once('_'));
        let Some(id) = parts.and_then(|(id, _)| id.parse().ok()) else {
            return Ok(None);
        };
        let account = self.get(id).await?;
        Ok(account.filter(|account| account.hash == hash_token(token)))
    }

    async fn get(&self, id: Id) -> anyhow::Result<Option<Account>> {
        let read = (self.store).run(move |store| store.read_promptly(Shelf::Accounts, id));
        let record = match read.await {
            Err(error) if error.is::<Away>() => {
                return locked(&self.seen).get(&id).cloned().map(Some).ok_or(error);
            }
            record => record?,
        };
        let account: Option<Account> = record.map(|it| serde_json::from_slice(&it)).transpose()?;
        let mut seen = locked(&self.seen);
        seen.remove(&id);
        seen.extend(account.clone().map(|account| (id, account)));
        Ok(account)
    }

    /// In the order of their names.
    pub async fn all(&self) -> anyhow::Result<Vec<Account>> {
        let mut all = Vec::<Account>::new();
        let read = |_, record: &[u8]| {
            all.push(serde_json::from_slice(record)?);
            Ok(())
        };
        self.store.each(Shelf::Accounts, read).await?;
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    pub async fn put(&self, account: &Account) -> anyhow::Result<()> {
        let change = (
            Account::id(&account.name),
            Some(serde_json::to_vec(account)?),
        );
        self.store.write(Shelf::Accounts, vec![change]).await
    }

    pub async fn remove(&self, name: &str) -> anyhow::Result<()> {
        locked(&self.seen).remove(&Account::id(name));
        self.store
            .delete(Shelf::Accounts, &[Account::id(name)])
            .await
    }
}
