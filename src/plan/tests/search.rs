use super::{assert_refused, continuous_log, discrete_log, plan, settings};
use crate::rules::SetRule;
use crate::{Log, Policy, Rule, Search, Settings};

fn exhaustive(change: impl FnOnce(&mut Settings)) -> Settings {
    settings(|set| {
        (set.rule, set.search) = (Rule::Combinatorial, Some(Search::Exhaustive));
        change(set);
    })
}

/// The rule for sets, and its limit on fits.
fn search(log: &Log, policy: Policy, rule: Rule) -> (Option<SetRule>, usize) {
    let settings = settings(|set| (set.policy, set.rule) = (policy, rule));
    let criteria = plan(log, &settings).unwrap().criteria;
    (criteria.set_rule, criteria.max_fits)
}

#[test]
fn a_linear_policy_prunes() {
    let log = continuous_log(3, 200);
    assert_eq!(search(&log, Policy::Gaussian, Rule::Simplified).0, None);
    let pruned = search(&log, Policy::Gaussian, Rule::Combinatorial);
    assert_eq!(pruned, (Some(SetRule::Pruned), 100_000));
    let bayesian = search(&log, Policy::Gaussian, Rule::Bayesian).0;
    assert_eq!(bayesian, Some(SetRule::Bayesian { exhaustive: false }));
}

#[test]
fn a_network_tries_supersets_of_up_to_ten_units_and_eliminates_among_more() {
    let [few, many] = [10, 11].map(|units| continuous_log(units, 2000));
    let supersets = search(&few, Policy::Neural, Rule::Combinatorial).0;
    assert_eq!(supersets, Some(SetRule::Supersets));
    let backward = search(&many, Policy::Neural, Rule::Combinatorial);
    assert_eq!(backward, (Some(SetRule::Backward), 110));
    assert_eq!(
        search(&few, Policy::Neural, Rule::Bayesian).0,
        Some(SetRule::Implied)
    );
}

#[test]
fn a_result_keeps_every_subset_of_up_to_twenty_units() {
    let settings = exhaustive(|set| set.keep_subsets = true);
    for (units, keeps_every_fit) in [(20, true), (21, false)] {
        let log = continuous_log(units, 200);
        let wanted = SetRule::Exhaustive {
            keeps_every_fit,
            max_pruned_fits: 100_000,
        };
        assert_eq!(
            plan(&log, &settings).unwrap().criteria.set_rule,
            Some(wanted)
        );
    }
}

#[test]
fn each_family_limits_the_units_of_an_exhaustive_search() {
    let limits = [
        (Policy::Gaussian, Rule::Combinatorial, 32),
        (Policy::Gaussian, Rule::Bayesian, 22),
        (Policy::Boltzmann, Rule::Combinatorial, 22),
        (Policy::Neural, Rule::Combinatorial, 10),
    ];
    for (policy, rule, most) in limits {
        let settings = exhaustive(|set| (set.policy, set.rule) = (policy, rule));
        plan(&discrete_log(most, 2000, 2), &settings).unwrap();
        let reason = format!("the limit for this policy is {most} units");
        assert_refused(plan(&discrete_log(most + 1, 2000, 2), &settings), &reason);
    }
}

#[test]
fn more_than_22_units_must_be_swept_whole() {
    let cut_short = exhaustive(|set| set.max_fits = Some(1000));
    plan(&continuous_log(22, 200), &cut_short).unwrap();
    assert_refused(plan(&continuous_log(23, 200), &cut_short), "cuts short");

    // A sweep needs some units that are single terms.
    let pair = |pair: usize| {
        let members = [2 * pair, 2 * pair + 1].map(|feature| format!("f{feature}"));
        (format!("pair {pair}"), members.to_vec())
    };
    let in_pairs = |pairs| exhaustive(|set| set.group = (0..pairs).map(pair).collect());
    plan(&continuous_log(44, 200), &in_pairs(22)).unwrap();
    assert_refused(
        plan(&continuous_log(46, 200), &in_pairs(23)),
        "grouped, tied or per action",
    );
}

#[test]
fn an_exhaustive_search_that_would_take_too_long_needs_a_limit_on_fits() {
    // 2²² subsets × 6,000 rows × 2,300 weights × 20 operations exceed the CPU's 1e15.
    let log = discrete_log(22, 6000, 101);
    assert_refused(
        plan(&log, &exhaustive(|_| ())),
        "operations; the limit here",
    );
    plan(&log, &exhaustive(|set| set.max_fits = Some(1000))).unwrap();
}
