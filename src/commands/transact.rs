//! The one routine behind every command that takes a rule: decide, and only then commit.

use arrayvec::ArrayVec;

use super::error::Error;
use super::stats;
use crate::host::{Access, Arg, Call, ErrorReply, Key, Keys, Value, Write, clock};
use crate::limiter::{
    Account, Admission, Edit, Foreign, Intent, Millis, Row, Rule, SHORTEST_VALUE, admit,
};

/// The most limits in one call. `transact` keeps a bit for each in a `u64`.
pub const MAX_LIMITS: usize = 64;

/// A key, its rule, and what the call asks of it.
pub struct Limit<'a, T> {
    pub key: Arg<'a>,
    pub rule: Rule<'a>,
    pub ask: T,
}

impl<'a, T: Default> Limit<'a, T> {
    /// A limit whose rule and ask are yet to be read.
    #[inline(always)]
    pub fn new(key: Arg<'a>) -> Self {
        Self {
            key,
            rule: Rule::default(),
            ask: T::default(),
        }
    }
}

/// The string that `key` holds, or `None` if it is missing.
#[inline(always)]
pub fn read<'k>(key: &'k Key) -> Result<Option<&'k [u8]>, Error> {
    match key.value(SHORTEST_VALUE) {
        Value::Missing => Ok(None),
        Value::String(bytes) => Ok(Some(bytes)),
        Value::ShortString => Err(Foreign::Text.into()),
        Value::Other(what) => Err(Error::wrong_type(format_args!(
            "{what}, not a rate limiter"
        ))),
    }
}

/// Reads the clock, opens an account for each of up to `N` limits, and lets `act` work on them in
/// memory; it is also given the time. Then writes what changed: all of it or, on an error, none.
///
/// Full memory must not turn a denial into an error, nor let a shadow limit fail a call. If it has
/// no room for such a charge, `act` runs a second time without it, so that the reply is still true.
#[inline(always)]
pub fn transact<'a, const N: usize, T, R>(
    call: &mut Call<'a>,
    limits: &[Limit<'a, T>],
    access: Access,
    mut act: impl FnMut(&mut [Account], Millis) -> R,
) -> Result<R, ErrorReply> {
    let now = clock::now();
    let mut keys = Keys::<N>::new(call);
    let keys = keys.open(limits.iter().map(|limit| limit.key), access)?;

    let mut edits = ArrayVec::<Edit, N>::new();
    // One bit for each limit that goes uncharged.
    let mut uncharged = 0_u64;
    let outcome = loop {
        let mut accounts = ArrayVec::<Account, N>::new();
        for (index, (key, limit)) in keys.iter().zip(limits).enumerate() {
            let place = |error: Error| error.in_limit(index, limits.len());
            let value = read(key).map_err(place)?;
            accounts.push(Account::unread(&limit.rule, now));
            if let Some(account) = accounts.last_mut() {
                account.drops_charges = uncharged >> index & 1 != 0;
                account.read(value).map_err(|what| place(what.into()))?;
            }
        }

        let outcome = act(&mut accounts, now / 1000);
        if access == Access::Read || !accounts.iter().any(Account::changed) {
            return Ok(outcome);
        }

        let before = uncharged;
        for (index, (key, account)) in keys.iter().zip(&mut accounts).enumerate() {
            edits.push(Edit::default());
            if let (true, Some(edit)) = (account.changed(), edits.last_mut()) {
                account.write(key.expiry(), edit);
                if edit.grows && key.memory_is_full() {
                    if !account.charge_is_optional || account.drops_charges {
                        return Err(Error::out_of_memory().into());
                    }
                    uncharged |= 1 << index;
                }
            }
        }
        if uncharged == before {
            break outcome;
        }
        edits.clear();
    };

    for (key, edit) in keys
        .iter_mut()
        .zip(&edits)
        .filter(|(_, edit)| !edit.is_empty())
    {
        key.write(Write {
            new_len: edit.resizes.then_some(edit.len),
            ranges: edit.ranges(),
            expiry: edit.expiry.filter(|_| !clock::is_frozen()),
        })?;
    }
    Ok(outcome)
}

/// Decides a call whose limits each ask for a cost, and fills in `rows`. `look` sees the accounts
/// after the decision, and the time; like `act`, it may run twice.
#[inline(always)]
pub fn decide<'a, const N: usize, R>(
    call: &mut Call<'a>,
    limits: &[Limit<'a, u64>],
    intent: Intent,
    rows: &mut ArrayVec<Row, N>,
    mut look: impl FnMut(&[Account], Millis) -> R,
) -> Result<(Admission, R), ErrorReply> {
    let access = match intent {
        Intent::Charge => Access::Update,
        Intent::Peek => Access::Read,
    };
    let (admission, seen) = transact::<N, _, _>(
        call,
        limits,
        access,
        #[inline(always)]
        |accounts, now| {
            let costs = limits.iter().map(|limit| limit.ask);
            (admit(accounts, costs, intent, rows), look(accounts, now))
        },
    )?;
    if intent == Intent::Charge {
        for (limit, row) in limits.iter().zip(rows) {
            stats::count_call(&limit.rule, row, &admission);
        }
    }
    Ok((admission, seen))
}
