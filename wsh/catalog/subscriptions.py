from runtime.model.sections import Section
from wsh.topics.subscribe import Subscribe
from wsh.topics.subscription_checks import check_rule, check_subscription
from wsh.topics.subscription_definitions import RULES, SUBSCRIPTIONS, Rule, Subscription
from wsh.topics.subscription_workflows import rule_workflow, subscription_workflow

DECLARED = [
    Subscribe,
    Section(SUBSCRIPTIONS, Subscription, workflow=subscription_workflow, check=check_subscription),
    Section(RULES, Rule, workflow=rule_workflow, check=check_rule),
]
