//! Reading the gateway's objects and lists.

use std::collections::HashSet;

use backon::BackoffBuilder;
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::{Gateway, unreadable};
use super::error::{CallError, Reference};
use super::objects::{Intent, Listed};

/// The most refunds, and the most disputes, that are read for one debit.
const MAX_OF_ONE_DEBIT: usize = 10_000;

type Query = Vec<(&'static str, String)>;

#[derive(Deserialize)]
pub(super) struct List<T> {
    pub data: Vec<T>,
    pub has_more: bool,
}

/// A list that is being read, newest first.
pub struct Pages<'a> {
    gateway: &'a Gateway,
    filter: Query,
    after: Option<String>,
    /// Each cursor sent so far. A page that has one of them again would be read for ever.
    passed: HashSet<String>,
    has_more: bool,
}

/// An object in a list that is not as the gateway's documentation says.
pub struct Unreadable {
    pub(super) json: Value,
    pub error: CallError,
}

impl Unreadable {
    pub fn id(&self) -> &str {
        self.json["id"].as_str().unwrap_or_default()
    }
}

impl Gateway {
    /// An intent as it is now.
    pub async fn intent(&self, id: &str) -> Result<Intent, CallError> {
        self.get("fetch", &[Intent::PATH, id], &Vec::new()).await
    }

    /// The id of the account that the key is for, unless the key may not read it.
    pub async fn account_id(&self) -> Result<Option<String>, CallError> {
        match self.get::<Reference>("fetch", &["account"], &Vec::new()).await {
            Err(error) if matches!(error.status(), Some(403 | 404)) => Ok(None),
            result => result.map(|account| Some(account.id)),
        }
    }

    pub fn pages(&self, filter: Query) -> Pages<'_> {
        Pages { gateway: self, filter, after: None, passed: HashSet::new(), has_more: true }
    }

    /// The refunds or the disputes of one debit, oldest first.
    pub async fn all_of<T: Listed>(&self, intent_id: &str) -> Result<Vec<T>, CallError> {
        let (mut pages, mut all) = (self.pages(vec![("payment_intent", intent_id.into())]), vec![]);
        while let Some(page) = pages.next().await? {
            for object in page {
                all.push(object.map_err(|unreadable| unreadable.error)?);
            }
            if all.len() > MAX_OF_ONE_DEBIT {
                return Err(CallError::Unreadable(format!("its {} have no end", T::PATH)));
            }
        }
        all.reverse();
        Ok(all)
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        name: &'static str,
        path: &[&str],
        query: &Query,
    ) -> Result<T, CallError> {
        let mut pauses = self.pauses.build();
        loop {
            let result = self.call(name, self.request(Method::GET, path).query(query)).await;
            // Unlike a send, a read is not stored under a key, so its 500 may pass too.
            let may_pass =
                |error: &CallError| error.is_worth_retrying() || error.status() == Some(500);
            match (&result, pauses.next()) {
                (Err(error), Some(pause)) if may_pass(error) => tokio::time::sleep(pause).await,
                _ => return result,
            }
        }
    }
}

impl Pages<'_> {
    /// The next page, or `None` after the last. An object that cannot be read spoils no other.
    pub async fn next<T: Listed>(
        &mut self,
    ) -> Result<Option<Vec<Result<T, Unreadable>>>, CallError> {
        if !self.has_more {
            return Ok(None);
        }
        let mut query = self.filter.clone();
        query.push(("limit", "100".into()));
        query.extend(self.after.clone().map(|id| ("starting_after", id)));
        self.passed.extend(self.after.clone());
        let page: List<Value> = self.gateway.get("list", &[T::PATH], &query).await?;
        let mut ids = page.data.iter().filter_map(|object| object["id"].as_str());
        if ids.clone().any(|id| self.passed.contains(id)) {
            return Err(CallError::NoAnswer(format!("the list of {} does not advance", T::PATH)));
        }
        self.after = ids.next_back().map(String::from);
        self.has_more = page.has_more && self.after.is_some();
        let read = |json: Value| {
            T::deserialize(&json).map_err(|error| Unreadable { error: unreadable(&error), json })
        };
        Ok(Some(page.data.into_iter().map(read).collect()))
    }
}
