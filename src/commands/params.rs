//! The commands' arguments, as `COMMAND DOCS` gives them.

use std::ffi::CStr;

use crate::host::Param;
use crate::host::ParamKind::{Flag, Group, Integer, Key, OneOf, Text};

const fn integer(name: &'static CStr) -> Param {
    Param::new(name, Integer)
}

const fn text(name: &'static CStr) -> Param {
    Param::new(name, Text)
}

const fn flag(name: &'static CStr, token: &'static CStr) -> Param {
    Param::new(name, Flag).after(token)
}

const KEY: Param = Param::new(c"key", Key);
const LIMIT: Param = integer(c"limit");
const WINDOW: Param = text(c"window");
const RULE: Param = text(c"rule");
const COST: Param = integer(c"cost").optional();
const MAXWAIT: Param = text(c"wait").after(c"MAXWAIT").optional();
const BLOCK: Param = flag(c"block", c"BLOCK").optional();
const CHARGING: Param = Param::new(
    c"charging",
    OneOf(&[flag(c"partial", c"PARTIAL"), flag(c"force", c"FORCE")]),
)
.optional();
const BAN: Param = text(c"duration").after(c"BAN").optional();
const ANCHOR: Param = Param::new(
    c"anchor",
    OneOf(&[flag(c"first", c"FIRST"), integer(c"unix-seconds")]),
)
.after(c"ANCHOR")
.optional();
const NAME: Param = text(c"name").after(c"NAME").optional();

pub const BUCKET: &[Param] = &[
    KEY,
    integer(c"capacity"),
    text(c"rate"),
    COST,
    MAXWAIT,
    BLOCK,
    CHARGING,
    BAN,
    NAME,
];
pub const SLIDING: &[Param] = &[KEY, LIMIT, WINDOW, COST, CHARGING, BAN, NAME];
pub const FIXED: &[Param] = &[KEY, LIMIT, WINDOW, COST, CHARGING, BAN, ANCHOR, NAME];
pub const LEASE: &[Param] = &[
    KEY,
    LIMIT,
    text(c"ttl"),
    COST,
    BAN,
    NAME,
    text(c"id").after(c"ID"),
];
pub const RELEASE: &[Param] = &[KEY, text(c"id")];
pub const LIMITS: &[Param] =
    &[Param::new(c"limit", Group(&[KEY, RULE, integer(c"cost")])).repeated()];
pub const SETTLE: &[Param] = &[Param::new(
    c"limit",
    Group(&[KEY, RULE, integer(c"delta"), text(c"at")]),
)
.repeated()];
pub const BAN_OR_LIFT: &[Param] = &[
    KEY,
    RULE,
    Param::new(
        c"action",
        OneOf(&[text(c"duration"), flag(c"lift", c"LIFT")]),
    ),
];
pub const KEYS: &[Param] = &[KEY.repeated()];
pub const CLOCK: &[Param] = &[Param::new(
    c"time",
    OneOf(&[integer(c"unix-ms"), flag(c"real", c"REAL")]),
)];
pub const THROTTLE: &[Param] = &[
    KEY,
    integer(c"max_burst"),
    integer(c"count"),
    integer(c"period"),
    integer(c"quantity").optional(),
];
