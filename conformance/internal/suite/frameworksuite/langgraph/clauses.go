package langgraph

import "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"

type clause = frameworksuite.Clause

var (
	threadRequired  = clause{ID: "L1", Text: "A put needs a thread ID, and a putWrites also a checkpoint ID.", Source: "the checkpoint package's README, \"Thread\"; the official suite"}
	separateState   = clause{ID: "L1", Text: "A read returns only what was put at the thread, namespace and checkpoint ID that it names.", Source: "the checkpoint package's README, \"Thread\""}
	putAddress      = clause{ID: "L2", Text: "A put stores the checkpoint and returns its address; a missing namespace is the empty one.", Source: "BaseCheckpointSaver.put; the official suites"}
	parentLink      = clause{ID: "L2", Text: "The checkpoint ID in a put's config becomes the parent.", Source: "the official suites; state history follows it"}
	readByID        = clause{ID: "L3", Text: "A read with a checkpoint ID returns that checkpoint.", Source: "the official savers' getTuple"}
	tupleAddress    = clause{ID: "L3", Text: "A tuple's config has the thread ID, namespace and checkpoint ID at which it was put.", Source: "the official suites; a graph continues from that config"}
	greatestID      = clause{ID: "L4", Text: "The latest checkpoint has the greatest ID, and a namespace is listed from the greatest ID to the least.", Source: "Checkpoint.id; the official savers' list"}
	secondPut       = clause{ID: "L5", Text: "A second put at one address replaces the first.", Source: "every official saver"}
	risingVersions  = clause{ID: "L6", Text: "The next version is a number or a string that is greater than the current one.", Source: "BaseCheckpointSaver.getNextVersion"}
	channelValues   = clause{ID: "L6", Text: "A checkpoint has the channel values that were put with it, changed or not, whatever other checkpoints hold.", Source: "Checkpoint.channel_values; a graph resumes from them"}
	writeKey        = clause{ID: "L7", Text: "A checkpoint has one pending write for each task ID and index; the four special channels have indexes of their own.", Source: "WRITES_IDX_MAP; a graph resumes from them"}
	resentWrite     = clause{ID: "L8", Text: "Sent again, a special write takes the new value, and an ordinary one keeps the first.", Source: "every official saver; a second interrupt or resume relies on it"}
	writeOrder      = clause{ID: "L9", Text: "Pending writes are sorted by task path, task ID and index.", Source: "writes_sort_key; BaseCheckpointSaver.get_tuple and putWrites"}
	earlyWrites     = clause{ID: "L10", Text: "Writes are accepted before their checkpoint is put.", Source: "the Pregel loop does not wait for put before putWrites"}
	beforeAndLimit  = clause{ID: "L11", Text: "A list with before has only earlier checkpoints, and a limit keeps the newest that match.", Source: "BaseCheckpointSaver.list"}
	metadataFilter  = clause{ID: "L12", Text: "A filter selects the checkpoints whose metadata equals it in every key, before the limit applies.", Source: "BaseCheckpointSaver.list; the official suites"}
	listEverything  = clause{ID: "L13", Text: "A list with no thread, or no namespace, covers them all.", Source: "the official suites"}
	deleteAll       = clause{ID: "L14", Text: "A delete removes its checkpoints and their writes.", Source: "BaseCheckpointSaver.deleteThread, prune and delete_for_runs"}
	deleteUnknown   = clause{ID: "L14", Text: "Deleting a thread that has no data is no error.", Source: "the official Python suite"}
	parentHistory   = clause{ID: "L15", Text: "A channel's history follows the parents to its nearest stored value, and has the writes since.", Source: "BaseCheckpointSaver.getDeltaChannelHistory"}
	sameValue       = clause{ID: "L16", Text: "A checkpoint, its metadata and its writes come back as they were put.", Source: "a graph resumes from them"}
	serializerValue = clause{ID: "L16", Text: "The serializer returns the value that it was given, or raises an error.", Source: "advisory; SerializerProtocol lists no types"}
	pendingSends    = clause{ID: "sends", Text: "A checkpoint below format 4 gets its parent's writes to " + tasksChannel + " as that channel's value, with a version.", Source: "the official JavaScript suite, \"should migrate pending sends\""}
	copyAll         = clause{ID: "copy", Text: "Copying a thread copies all its checkpoints and writes.", Source: "BaseCheckpointSaver.copy_thread"}
)
