from runtime.model.sections import Section
from wsh.topics.definitions import PUBLICATIONS, TOPICS, Publication, Topic
from wsh.topics.publish_check import check_publication, check_topic
from wsh.topics.publish_step import Publish
from wsh.topics.publish_workflow import publication_workflow

DECLARED = [
    Publish,
    Section(TOPICS, Topic, check=check_topic),
    Section(PUBLICATIONS, Publication, workflow=publication_workflow, check=check_publication),
]
