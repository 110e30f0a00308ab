//! The commands over several limits: `RL.ALL`, `RL.PEEK` and `RL.SETTLE`, and their arguments.

use arrayvec::ArrayVec;

use super::error::Error;
use super::transact::{Limit, MAX_LIMITS, decide, transact};
use crate::host::{Access, Arg, Call, ErrorReply};
use crate::limiter::{Admission, Charge, Intent, MAX_UNITS, Millis, Row, Rule, Shape, Wait};
use crate::syntax::{self, read_rule};

pub type Limits<'a, T> = ArrayVec<Limit<'a, T>, MAX_LIMITS>;

/// Reads groups of `WIDTH` arguments into `limits`. Each is a key, a rule, and what `ask` reads.
#[inline(always)]
fn parse<'a, const WIDTH: usize, T: Default>(
    args: &[Arg<'a>],
    usage: &str,
    limits: &mut Limits<'a, T>,
    ask: impl Fn(&Rule, &[Arg; WIDTH]) -> Result<T, Error>,
) -> Result<(), Error> {
    let (groups @ [_, ..], []) = args.as_chunks::<WIDTH>() else {
        return Err(Error::arity(usage));
    };
    if groups.len() > MAX_LIMITS {
        return Err(Error::too_many_limits());
    }
    for (index, group) in groups.iter().enumerate() {
        let place = |error: Error| error.in_limit(index, groups.len());
        let &[key, rule, ..] = group.as_slice() else {
            return Err(Error::arity(usage));
        };
        limits.push(Limit::new(key));
        if let Some(limit) = limits.last_mut() {
            read_rule(&mut limit.rule, rule.bytes()).map_err(|error| place(error.into()))?;
            if groups.len() > 1 {
                check_can_combine(&limit.rule).map_err(place)?;
            }
            limit.ask = ask(&limit.rule, group).map_err(place)?;
        }
    }
    Ok(())
}

/// Refuses a rule that does not answer with a plain yes or no.
#[inline(always)]
pub fn check_can_combine(rule: &Rule) -> Result<(), Error> {
    let fault = if rule.options.partial {
        "a rule with PARTIAL"
    } else if rule.can_queue() {
        "a rule that can queue (a MAXWAIT above 0, or a leaky bucket without MAXWAIT 0)"
    } else {
        return Ok(());
    };
    Err(Error::new(format_args!(
        "{fault} cannot be used beside another limit or in RL.HTTP"
    )))
}

/// Reads `key rule cost ...` into `limits`.
#[inline(always)]
pub fn parse_costs<'a>(
    args: &[Arg<'a>],
    intent: Intent,
    limits: &mut Limits<'a, u64>,
) -> Result<(), Error> {
    parse(
        args,
        "key rule cost [key rule cost ...]",
        limits,
        |rule, [_, _, cost]| {
            if let (Shape::Leases(_, None), Intent::Charge) = (rule.shape, intent) {
                return Err(Error::lease_without_id());
            }
            Ok(syntax::count("cost", cost.bytes())?)
        },
    )
}

/// The time that a later `RL.SETTLE` names this call by: 0 if there is nothing to settle.
#[inline(always)]
pub fn reply_at(admission: &Admission, intent: Intent, now: Millis) -> Millis {
    if admission.allowed && intent == Intent::Charge {
        now
    } else {
        0
    }
}

/// `RL.ALL` and `RL.PEEK`.
#[inline(always)]
pub fn all(call: &mut Call, intent: Intent) -> Result<(), ErrorReply> {
    let mut limits = Limits::new();
    parse_costs(call.args(), intent, &mut limits)?;
    let mut rows = ArrayVec::<Row, MAX_LIMITS>::new();
    let mut resets = ArrayVec::<Wait, MAX_LIMITS>::new();
    let (admission, now) = decide(call, &limits, intent, &mut rows, |accounts, now| {
        resets.clear();
        resets.extend(accounts.iter().map(|account| account.replenished_in()));
        now
    })?;

    call.reply_array(5);
    call.reply_integer(admission.granted.cast_signed());
    call.reply_integer(admission.remaining.cast_signed());
    call.reply_integer(admission.wait.millis());
    call.reply_integer(reply_at(&admission, intent, now));
    call.reply_array(rows.len());
    for ((limit, row), reset) in limits.iter().zip(&rows).zip(&resets) {
        call.reply_integers([
            row.had_room.into(),
            limit.rule.limit.cast_signed(),
            row.remaining.cast_signed(),
            row.wait.millis(),
            reset.millis(),
        ]);
    }
    Ok(())
}

/// `RL.SETTLE`.
pub fn settle(call: &mut Call) -> Result<(), ErrorReply> {
    let mut limits = Limits::<(i64, Option<Charge>)>::new();
    let usage = "key rule delta at [key rule delta at ...]";
    parse(
        call.args(),
        usage,
        &mut limits,
        |rule, [_, _, delta, at]| {
            if !rule.algorithm.can_settle() {
                return Err(Error::new(
                    "a rule for a lease or a leaky bucket cannot be settled",
                ));
            }
            Ok((
                syntax::delta("delta", delta.bytes())?,
                syntax::charge_time(at.bytes())?,
            ))
        },
    )?;
    let mut remaining = ArrayVec::<u64, MAX_LIMITS>::new();
    transact::<MAX_LIMITS, _, _>(call, &limits, Access::Update, |accounts, _| {
        remaining.clear();
        for (account, limit) in accounts.iter_mut().zip(&limits) {
            match limit.ask {
                (delta @ 1.., Some(_)) => account.charge(delta.unsigned_abs(), MAX_UNITS),
                (delta @ ..=-1, Some(charge)) => _ = account.refund(delta.unsigned_abs(), charge),
                _ => {}
            }
            remaining.push(account.remaining());
        }
    })?;
    call.reply_array(remaining.len());
    for units in &remaining {
        call.reply_integer(units.cast_signed());
    }
    Ok(())
}
