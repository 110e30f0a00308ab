//! The commands that decide nothing: `RL.BAN`, `RL.RELEASE`, `RL.RESET` and `RL.CLOCK`.

use super::error::Error;
use super::stats;
use super::transact::{Limit, MAX_LIMITS, read, transact};
use crate::host::{Access, Arg, Call, ErrorReply, Keys, clock};
use crate::limiter::{Account, Algorithm, Charge, Duration, Options, Rule, Shape, identify};
use crate::syntax::{self, SyntaxError, is_word, parse_rule};

/// Runs `change` on one key's account.
#[inline(always)]
fn change_one<'a>(
    call: &mut Call<'a>,
    key: Arg<'a>,
    rule: Rule<'a>,
    mut change: impl FnMut(&mut Account) -> bool,
) -> Result<bool, ErrorReply> {
    let limits = [Limit { key, rule, ask: () }];
    transact::<1, _, _>(
        call,
        &limits,
        Access::Update,
        #[inline(always)]
        |accounts, _| accounts.iter_mut().any(&mut change),
    )
}

pub fn ban(call: &mut Call) -> Result<(), ErrorReply> {
    let &[key, rule, action] = call.args() else {
        return Err(Error::arity("key rule duration|LIFT").into());
    };
    let rule = parse_rule(rule.bytes())?;
    let duration = match action.bytes() {
        word if is_word(word, "lift") => None,
        text => Some(syntax::duration_with_unit("duration, if not LIFT,", text)?),
    };
    let started = change_one(call, key, rule, |account| match duration {
        Some(duration) => account.ban(duration),
        None => {
            account.lift_ban();
            false
        }
    })?;
    if started {
        stats::count_ban();
    }
    call.reply_ok();
    Ok(())
}

pub fn release(call: &mut Call) -> Result<(), ErrorReply> {
    let &[key, id] = call.args() else {
        return Err(Error::arity("key id").into());
    };
    // Leases hold their own times, so a release needs no rule but its id.
    let rule = Rule {
        algorithm: Algorithm::Lease,
        limit: 0,
        shape: Shape::Leases(Duration::MIN, Some(syntax::lease_id(id.bytes())?)),
        options: Options::default(),
    };
    let freed = change_one(call, key, rule, |account| account.refund(0, Charge::Newest))?;
    call.reply_integer(freed.into());
    Ok(())
}

pub fn reset(call: &mut Call) -> Result<(), ErrorReply> {
    let names = call.args();
    if names.len() > MAX_LIMITS {
        return Err(Error::too_many_limits().into());
    }
    let mut deleted = 0;
    {
        let mut keys = Keys::<MAX_LIMITS>::new(call);
        let keys = keys.open(names.iter().copied(), Access::Delete)?;
        for (index, key) in keys.iter().enumerate() {
            let checked = read(key).and_then(|value| Ok(value.map(identify).transpose()?));
            checked.map_err(|error| error.in_limit(index, names.len()))?;
        }
        for key in keys {
            if read(key)?.is_some() {
                key.delete()?;
                deleted += 1;
            }
        }
    }
    call.reply_integer(deleted);
    Ok(())
}

pub fn set_clock(call: &mut Call) -> Result<(), ErrorReply> {
    let text = call
        .args()
        .first()
        .map(|arg| arg.bytes())
        .unwrap_or_default();
    match syntax::moment(text) {
        Some(millis) => clock::freeze(Some(millis * 1000)),
        None if is_word(text, "real") => clock::freeze(None),
        None => {
            let accepts = "REAL or Unix milliseconds below 10^14";
            return Err(SyntaxError::invalid("the time", accepts, text).into());
        }
    }
    call.reply_ok();
    Ok(())
}
