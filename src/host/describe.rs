//! Registering a command, with what `COMMAND INFO`, `COMMAND DOCS`, ACLs and clusters need.

use std::ffi::{CStr, CString, c_int};
use std::{mem, ptr};

use redis_module::raw::{
    self, RedisModuleCommandArg, RedisModuleCommandHistoryEntry, RedisModuleCommandInfo,
    RedisModuleCommandInfoVersion, RedisModuleCommandKeySpec,
};

use super::{Context, Handler, OK};

/// What a command does to its keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Update,
    Delete,
}

/// Which arguments are keys. The first always is, unless none is.
#[derive(Clone, Copy)]
pub enum Keyed {
    None,
    First(Access),
    /// One in each group of this many arguments.
    Every(c_int, Access),
}

pub struct Command {
    pub name: &'static CStr,
    pub summary: &'static CStr,
    pub complexity: &'static CStr,
    /// The number of words with the command's name, negated if there may be more.
    pub arity: c_int,
    pub keys: Keyed,
    pub params: &'static [Param],
    pub handler: Handler,
}

#[derive(Clone, Copy)]
pub enum ParamKind {
    Key,
    Integer,
    Text,
    /// A token that takes no value.
    Flag,
    OneOf(&'static [Param]),
    Group(&'static [Param]),
}

/// An argument, as `redis-cli` hints at it.
#[derive(Clone, Copy)]
pub struct Param {
    name: &'static CStr,
    kind: ParamKind,
    token: Option<&'static CStr>,
    flags: u32,
}

impl Param {
    pub const fn new(name: &'static CStr, kind: ParamKind) -> Self {
        Self {
            name,
            kind,
            token: None,
            flags: 0,
        }
    }

    pub const fn after(mut self, token: &'static CStr) -> Self {
        self.token = Some(token);
        self
    }

    pub const fn optional(mut self) -> Self {
        self.flags |= raw::REDISMODULE_CMD_ARG_OPTIONAL;
        self
    }

    pub const fn repeated(mut self) -> Self {
        self.flags |= raw::REDISMODULE_CMD_ARG_MULTIPLE;
        self
    }
}

/// `params` as a C array that ends in zeros. It and its nested arrays are kept alive in `arrays`.
fn to_raw(
    params: &[Param],
    arrays: &mut Vec<Vec<RedisModuleCommandArg>>,
) -> *mut RedisModuleCommandArg {
    // SAFETY: the struct holds integers and pointers, for which zero is valid.
    let end: RedisModuleCommandArg = unsafe { mem::zeroed() };
    let mut array = Vec::new();
    for param in params {
        let (type_, nested) = match param.kind {
            ParamKind::Key => (
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
                None,
            ),
            ParamKind::Integer => (
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER,
                None,
            ),
            ParamKind::Text => (
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
                None,
            ),
            ParamKind::Flag => (
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN,
                None,
            ),
            ParamKind::OneOf(p) => (
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF,
                Some(p),
            ),
            ParamKind::Group(p) => (
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK,
                Some(p),
            ),
        };
        array.push(RedisModuleCommandArg {
            name: param.name.as_ptr(),
            type_,
            key_spec_index: if matches!(param.kind, ParamKind::Key) {
                0
            } else {
                -1
            },
            token: param.token.map_or(ptr::null(), CStr::as_ptr),
            flags: param.flags.cast_signed(),
            subargs: nested.map_or(ptr::null_mut(), |nested| to_raw(nested, arrays)),
            ..end
        });
    }
    array.push(end);
    let start = array.as_mut_ptr();
    arrays.push(array);
    start
}

impl Command {
    /// Registers the command, in the ACL category `category` among others where the server can.
    ///
    /// # Safety
    /// `context` must be the one that the module is being loaded with.
    pub(super) unsafe fn register(&self, context: Context, category: Option<&CStr>) -> Option<()> {
        let (access, first, last, step) = match self.keys {
            Keyed::None => (None, 0, 0, 0),
            Keyed::First(access) => (Some(access), 1, 1, 1),
            Keyed::Every(step, access) => (Some(access), 1, -1, step),
        };
        // No command is `deny-oom`: at full memory, existing keys are still enforced.
        let (flags, categories, key_flags) = match access {
            None => (c"fast", "admin dangerous fast", 0),
            Some(Access::Read) => (
                c"readonly fast",
                "read fast",
                raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS,
            ),
            Some(Access::Update) => (
                c"write fast",
                "write fast",
                raw::REDISMODULE_CMD_KEY_RW
                    | raw::REDISMODULE_CMD_KEY_ACCESS
                    | raw::REDISMODULE_CMD_KEY_UPDATE,
            ),
            Some(Access::Delete) => (
                c"write fast",
                "write fast",
                raw::REDISMODULE_CMD_KEY_RM | raw::REDISMODULE_CMD_KEY_DELETE,
            ),
        };
        let category = category.map(CStr::to_string_lossy).unwrap_or_default();
        let categories = CString::new(format!("{categories} {category}").trim_end()).ok()?;

        // SAFETY: the struct holds integers and pointers, for which zero is valid.
        let mut key_specs: [RedisModuleCommandKeySpec; 2] = unsafe { mem::zeroed() };
        if let (Some(_), [spec, _end]) = (access, &mut key_specs) {
            spec.flags = key_flags.into();
            spec.begin_search_type =
                raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
            spec.bs.index.pos = first;
            spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
            spec.fk.range.lastkey = last.min(0);
            spec.fk.range.keystep = step;
        }
        let mut arrays = Vec::new();
        let version = RedisModuleCommandInfoVersion {
            version: 1,
            sizeof_historyentry: size_of::<RedisModuleCommandHistoryEntry>(),
            sizeof_keyspec: size_of::<RedisModuleCommandKeySpec>(),
            sizeof_arg: size_of::<RedisModuleCommandArg>(),
        };
        let info = RedisModuleCommandInfo {
            version: &version,
            summary: self.summary.as_ptr(),
            complexity: self.complexity.as_ptr(),
            since: c"0.1.0".as_ptr(),
            history: ptr::null_mut(),
            tips: c"nondeterministic_output".as_ptr(),
            arity: self.arity,
            key_specs: access.map_or(ptr::null_mut(), |_| key_specs.as_mut_ptr()),
            args: to_raw(self.params, &mut arrays),
        };

        let (name, handler) = (self.name.as_ptr(), self.handler.0);
        // SAFETY: the caller vouches for the context. Every pointer is to a local or a constant,
        // and the server copies what it keeps. `command` is null-checked before it is used.
        let registered = unsafe {
            let created = api!(RedisModule_CreateCommand)(
                context,
                name,
                handler,
                flags.as_ptr(),
                first,
                last,
                step,
            );
            let command = api!(RedisModule_GetCommand)(context, name);
            let categorise = raw::RedisModule_SetCommandACLCategories;
            created == OK
                && !command.is_null()
                && api!(RedisModule_SetCommandInfo)(command, &info) == OK
                && categorise
                    .is_none_or(|categorise| categorise(command, categories.as_ptr()) == OK)
        };
        registered.then_some(())
    }
}
