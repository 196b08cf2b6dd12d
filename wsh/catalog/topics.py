"""Publish and subscribe."""

from runtime.model.sections import Section
from wsh.topics.definitions import Publication, Topic
from wsh.topics.publish_check import check_publication, check_topic
from wsh.topics.publish_workflow import publication_workflow
from wsh.topics.subscription_checks import check_rule, check_subscription
from wsh.topics.subscription_definitions import Rule, Subscription
from wsh.topics.subscription_workflows import rule_workflow, subscription_workflow

TOPICS = Section("topics", Topic, check=check_topic)
PUBLICATIONS = Section("publications", Publication, workflow=publication_workflow, check=check_publication)
SUBSCRIPTIONS = Section(
    "subscriptions", Subscription, workflow=subscription_workflow, check=check_subscription
)
RULES = Section("rules", Rule, workflow=rule_workflow, check=check_rule)
