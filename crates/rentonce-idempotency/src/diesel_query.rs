//! The shared statements and our errors, in the types that Diesel and diesel-async both use.

use diesel::QueryResult;
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::result::{DatabaseErrorKind, Error};
use diesel::serialize::ToSql;
use diesel::sql_types::{BigInt, Binary, Bool, HasSqlType, Integer, Nullable, Text};

use crate::refusal::Refusal;
use crate::sql::statements::{Statement, Value};

/// A statement that is prepared once for each connection. `sql_query` would be planned on every run.
pub struct Prepared(pub Statement);

impl<B> QueryFragment<B> for Prepared
where
    B: diesel::backend::Backend
        + HasSqlType<Text>
        + HasSqlType<BigInt>
        + HasSqlType<Nullable<Binary>>,
    String: ToSql<Text, B>,
    i64: ToSql<BigInt, B>,
    Option<Vec<u8>>: ToSql<Nullable<Binary>, B>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, B>) -> QueryResult<()> {
        let mut values = self.0.values.iter();
        for piece in self.0.sql.split('?') {
            out.push_sql(piece);
            match values.next() {
                Some(Value::Text(text)) => out.push_bind_param::<Text, _>(text)?,
                Some(Value::Bytes(bytes)) => out.push_bind_param::<Nullable<Binary>, _>(bytes)?,
                Some(Value::Integer(number)) => out.push_bind_param::<BigInt, _>(number)?,
                None => {}
            }
        }
        Ok(())
    }
}

/// With no static id, Diesel finds the prepared statement by its text.
impl QueryId for Prepared {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

type Blob = Nullable<Binary>;

impl Query for Prepared {
    type SqlType = (Blob, Nullable<Integer>, Blob, Blob, Blob, Blob, Bool, BigInt, BigInt);
}

pub fn unavailable(cause: &dyn std::fmt::Display) -> Error {
    Error::DatabaseError(DatabaseErrorKind::UnableToSendCommand, Box::new(cause.to_string()))
}

/// Carries a refusal through any error type that can hold Diesel's. It is boxed in
/// `QueryBuilderError`, from which it can be downcast.
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::QueryBuilderError(Box::new(refusal))
    }
}
