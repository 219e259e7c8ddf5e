//! What every route shares: problems, input, paging, limits and the OpenAPI description.

mod answer;
mod blank;
pub mod client;
pub mod docs;
mod endpoint;
mod input;
pub mod intake;
mod invisible;
pub mod limits;
pub mod openapi;
pub mod outflow;
mod page;
mod phone;
mod problem;
mod text;
mod url;
pub mod watch;

pub use answer::{copy_body, created, ok};
pub use endpoint::{Access, Endpoint, Keys};
pub use input::{Changes, Json, OptionalJson, Path, Query, present};
pub use intake::{MAX_BODY_BYTES, read_body, restore_body};
pub use page::{Order, Page, PageSize, Paging};
pub use problem::Problem;
pub use text::{Category, Date, Description, GatewayId, Instant, Name, Phone};
pub use url::{ReturnUrl, WebUrl};
