//! Requests about who may use the review page and the API.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Request;
use crate::filter::desk::{Actor, Deed, Desk};
use crate::store::Account;

#[derive(Serialize, Deserialize)]
pub struct ListAccounts;

impl Request for ListAccounts {
    type Reply = Vec<Account>;

    async fn answer(self, desk: &Arc<Desk>, _: &Actor) -> Result<Vec<Account>> {
        desk.memory.accounts.all().await
    }
}

#[derive(Serialize, Deserialize)]
pub struct AddAccount {
    pub account: Account,
    pub replace: bool,
}

impl Request for AddAccount {
    type Reply = ();

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<()> {
        let (accounts, Account { name, role, .. }) = (&desk.memory.accounts, &self.account);
        ensure!(
            self.replace || accounts.named(name).await?.is_none(),
            "{name} exists already; --replace sets a new password or token"
        );
        accounts.put(&self.account).await?;
        let detail = format!("{name} ({role})");
        desk.audit(by, Deed::AddedUser, None, &detail).await;
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct RemoveAccount(pub String);

impl Request for RemoveAccount {
    type Reply = ();

    async fn answer(self, desk: &Arc<Desk>, by: &Actor) -> Result<()> {
        let account = desk.memory.accounts.named(&self.0).await?;
        let account = account.with_context(|| format!("there is no user {:?}", self.0))?;
        desk.memory.accounts.remove(&account.name).await?;
        desk.audit(by, Deed::RemovedUser, None, &account.name).await;
        Ok(())
    }
}
