//! Lists, one page at a time. A cursor is the place of the last row seen, never an offset, so
//! rows added meanwhile do not shift a page.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

#[derive(Serialize)]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
}

/// The query of a list that has no filters.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    #[serde(default)]
    pub limit: PageSize,
    /// The `next_cursor` of the page before.
    pub cursor: Option<Uuid>,
    pub order: Option<Order>,
}

crate::db::text_enum! {
    /// `newest` reverses a list.
    Order {
        Oldest = "oldest",
        Newest = "newest",
    }
}

/// How many rows a page holds. The default is the most, 100.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "u64")]
#[schema(minimum = 1, maximum = 100)]
pub struct PageSize(u8);

impl Default for PageSize {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<u64> for PageSize {
    type Error = &'static str;

    fn try_from(rows: u64) -> Result<Self, Self::Error> {
        let rows = u8::try_from(rows).ok().filter(|rows| (1..=100).contains(rows));
        rows.map(Self).ok_or("must be from 1 to 100")
    }
}

impl PageSize {
    pub fn rows(self) -> usize {
        self.0.into()
    }

    /// How many rows to load: the extra one shows whether there is another page.
    pub fn and_one(self) -> i64 {
        i64::from(self.0) + 1
    }

    /// Cuts the rows loaded with [`Self::and_one`] down to a page.
    pub fn page<T, C: ToString>(self, mut data: Vec<T>, cursor: impl Fn(&T) -> C) -> Page<T> {
        let more = data.len() > usize::from(self.0);
        data.truncate(usize::from(self.0));
        let next_cursor = data.last().filter(|_| more).map(|last| cursor(last).to_string());
        Page { data, next_cursor }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, view: impl FnMut(T) -> U) -> Page<U> {
        Page { data: self.data.into_iter().map(view).collect(), next_cursor: self.next_cursor }
    }

    pub fn try_map<U, E>(self, view: impl FnMut(T) -> Result<U, E>) -> Result<Page<U>, E> {
        let data = self.data.into_iter().map(view).collect::<Result<_, _>>()?;
        Ok(Page { data, next_cursor: self.next_cursor })
    }
}
