//! The three ways in which `--via` breaks a call.

use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    Kill,
    Lose,
    /// The call is held back for this long at most.
    Overtake(Duration),
}

impl Trouble {
    /// Its name, what happens, and the usual cure for a second effect.
    pub fn words(self) -> [&'static str; 3] {
        match self {
            Self::Kill => [
                "kill",
                "The other side acted, and the service was killed before it heard",
                "Commit the effect and the key's answer in one transaction. For an effect in another \
                 service, send it a key that is the same on every retry",
            ],
            Self::Lose => [
                "lose",
                "The other side acted, and its answer was lost",
                "A call that fails may have acted. Do not forget the key after such an error, and \
                 refuse a request whose key cannot be checked",
            ],
            Self::Overtake(_) => [
                "overtake",
                "The call was held back while a retry ran",
                "A request whose lock has been taken over must not commit. Check the lock's token in \
                 the effect's own transaction",
            ],
        }
    }
}
