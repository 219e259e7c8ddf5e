//! Column types that work on both backends: typed ids, and enums stored as text.

use diesel::deserialize::{self, FromSql};
use diesel::pg::{Pg, PgValue};
use diesel::serialize::{self, IsNull, Output, ToSql};
use diesel::sql_types::{Binary, HasSqlType};
use diesel::sqlite::{Sqlite, SqliteValue};

use super::connection::{MultiBackend as Backend, MultiRawValue as RawValue};

pub mod sql_types {
    pub use diesel::sql_types::*;

    /// `uuid` in PostgreSQL, and a 16-byte blob in SQLite.
    #[derive(Clone, Copy, Debug, SqlType, diesel::query_builder::QueryId)]
    #[diesel(postgres_type(oid = 2950, array_oid = 2951), sqlite_type(name = "Binary"))]
    pub struct Uuid;
}

impl HasSqlType<sql_types::Uuid> for Backend {
    fn metadata(lookup: &mut Self::MetadataLookup) -> Self::TypeMetadata {
        Self::lookup_sql_type::<sql_types::Uuid>(lookup)
    }
}

impl ToSql<sql_types::Uuid, Pg> for uuid::Uuid {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        <[u8] as ToSql<Binary, Pg>>::to_sql(self.as_bytes(), out)
    }
}

impl ToSql<sql_types::Uuid, Sqlite> for uuid::Uuid {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Sqlite>) -> serialize::Result {
        <[u8] as ToSql<Binary, Sqlite>>::to_sql(self.as_bytes(), out)
    }
}

impl ToSql<sql_types::Uuid, Backend> for uuid::Uuid {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Backend>) -> serialize::Result {
        out.set_value((sql_types::Uuid, self));
        Ok(IsNull::No)
    }
}

impl FromSql<sql_types::Uuid, Pg> for uuid::Uuid {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self::from_slice(value.as_bytes())?)
    }
}

impl FromSql<sql_types::Uuid, Sqlite> for uuid::Uuid {
    fn from_sql(mut value: SqliteValue<'_, '_, '_>) -> deserialize::Result<Self> {
        Ok(Self::from_slice(value.read_blob())?)
    }
}

impl FromSql<sql_types::Uuid, Backend> for uuid::Uuid {
    fn from_sql(value: RawValue<'_>) -> deserialize::Result<Self> {
        value.from_sql::<Self, sql_types::Uuid>()
    }
}

/// Stores a newtype as the value that it wraps.
macro_rules! stored_as {
    ($name:ty, $inner:ty, $sql:ty) => {
        const _: () = {
            use diesel::backend::Backend;
            use diesel::deserialize::{self, FromSql};
            use diesel::serialize::{self, Output, ToSql};

            impl<B: Backend> ToSql<$sql, B> for $name
            where
                $inner: ToSql<$sql, B>,
            {
                fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, B>) -> serialize::Result {
                    self.0.to_sql(out)
                }
            }

            impl<B: Backend> FromSql<$sql, B> for $name
            where
                $inner: FromSql<$sql, B>,
            {
                fn from_sql(value: B::RawValue<'_>) -> deserialize::Result<Self> {
                    <$inner as FromSql<$sql, B>>::from_sql(value).map(Self)
                }
            }
        };
    };
}
pub(crate) use stored_as;

/// Stores and serializes, as text, a type that has `as_str` and `FromStr`.
macro_rules! stored_as_text {
    ($name:ty) => {
        const _: () = {
            use diesel::backend::Backend;
            use diesel::deserialize::{self, FromSql};
            use diesel::serialize::{self, Output, ToSql};
            use diesel::sql_types::Text;

            impl<B: Backend> ToSql<Text, B> for $name
            where
                str: ToSql<Text, B>,
            {
                fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, B>) -> serialize::Result {
                    self.as_str().to_sql(out)
                }
            }

            impl<B: Backend> FromSql<Text, B> for $name
            where
                String: FromSql<Text, B>,
            {
                fn from_sql(value: B::RawValue<'_>) -> deserialize::Result<Self> {
                    Ok(String::from_sql(value)?.parse::<Self>()?)
                }
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                    out.serialize_str(self.as_str())
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                    let text = <String as serde::Deserialize>::deserialize(input)?;
                    text.trim().parse().map_err(serde::de::Error::custom)
                }
            }
        };
    };
}
pub(crate) use stored_as_text;

/// An enum that is spelled the same in the database and in JSON, and is read in any case.
macro_rules! text_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow, utoipa::ToSchema)]
        #[diesel(sql_type = diesel::sql_types::Text)]
        pub enum $name {
            $($(#[$doc])* #[schema(rename = $text)] $variant,)+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.to_ascii_lowercase().as_str() {
                    $($text => Ok(Self::$variant),)+
                    _ => Err(format!("expected one of {}", [$($text),+].join(", "))),
                }
            }
        }

        $crate::db::stored_as_text!($name);
    };
}
pub(crate) use text_enum;

/// One id type for each table, so that a lease's id cannot be passed as a payment's.
macro_rules! ids {
    ($($name:ident),+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[diesel(sql_type = sql_types::Uuid)]
        #[serde(transparent)]
        #[schema(value_type = String, format = Uuid)]
        pub struct $name(pub uuid::Uuid);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl From<$name> for uuid::Uuid {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        stored_as!($name, uuid::Uuid, sql_types::Uuid);
    )+};
}

ids!(AccountId, UserId, TokenId, LeaseId, EntryId, PaymentId, RefundId);
ids!(RecurringChargeId, MaintenanceId, MessageId, ClaimToken);
// The id of a payment or of a refund.
ids!(TransferId);
ids!(EndpointId, EventId, RequestId, SetupId);
