//! The cases of `check server`, in the order in which they run.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Id {
    Replay,
    ManyAtOnce,
    Replica,
    OtherBody,
    OtherUrl,
    OtherUser,
    SameUser,
    NoCredential,
    Disconnect,
    CutOff,
    MalformedKeys,
    KilledUnderLoad,
    EveryStep,
    OutlivesLock,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub id: Id,
    pub name: &'static str,
    pub about: &'static str,
    /// If one of these has failed, or `Replay` has, this case would only show the same fault again.
    pub echoes: &'static [Id],
}

const fn plan(id: Id, name: &'static str, about: &'static str, echoes: &'static [Id]) -> Plan {
    Plan { id, name, about, echoes }
}

const RACES: &[Id] = &[Id::ManyAtOnce, Id::Disconnect, Id::EveryStep];

#[rustfmt::skip]
pub const CASES: [Plan; 14] = [
    plan(Id::Replay, "replay", "A retry gets the first answer", &[]),
    plan(Id::ManyAtOnce, "many_at_once", "Many requests with one key arrive together", &[]),
    plan(Id::Replica, "replica", "Requests with one key reach two instances", RACES),
    plan(Id::OtherBody, "other_body", "A different request comes under a used key", &[]),
    plan(Id::OtherUrl, "other_url", "A used key comes to another route", &[Id::OtherBody]),
    plan(Id::OtherUser, "other_user", "A second user sends the same key", &[]),
    plan(Id::SameUser, "same_user", "The user retries with a new token", &[]),
    plan(Id::NoCredential, "no_credential", "A used key comes with no credential", &[Id::OtherUser]),
    plan(Id::Disconnect, "disconnect", "The client hangs up mid-request, and retries", RACES),
    plan(Id::CutOff, "cut_off", "The body is cut off halfway, and sent again", &[]),
    plan(Id::MalformedKeys, "malformed_keys", "A malformed key is refused, or else honoured", &[]),
    plan(Id::KilledUnderLoad, "killed_under_load", "The service is killed, restarted and retried", RACES),
    plan(Id::EveryStep, "every_step", "The request is broken at each of its calls", RACES),
    plan(Id::OutlivesLock, "outlives_lock", "The handler is slower than its lock", RACES),
];
