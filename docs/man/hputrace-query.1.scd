hputrace-query(1) "hputrace"

# NAME

hputrace-query - ask about HPU traces and span profiles

# SYNOPSIS

*hputrace-query* _command_ [_option_]...

*hputrace-query* *--file* _path_ _command_ [_option_]...

# DESCRIPTION

*hputrace-query* asks *hputraced*(8) one question about a stream, and prints
tables, their totals, and warnings. With *--file* it needs no running daemon.
If you are new to it, start with a guide in _/usr/share/doc/hputrace/docs/guides_.

Options go before or after the command. *hputrace-query* _command_ *--help*
lists those that a command takes; any other is a usage error. If an option is
repeated the last value counts, except for the span filters and for the streams
and files of a command that takes several.

Each command's columns and totals are defined below. Later releases may add
some, so find them by name. Where they are called _statistics_, *count*, *min*,
*max* and *sum* are exact, and *p50*, *p90* and *p99* are nearest-rank
percentiles, within 1% and never outside *min* to *max*.

# COMMANDS FOR HPU EVENTS

_concepts.md_ explains the terms, and _figures.md_ the rules by which batches
and IOps are told from events.

## latency

A row for each group of *--by opcode* (the default), *unit*, *lut* or
*batch-size*. On a terminal, each row also draws its distribution.

*opcode*, *unit*, *lut*, *batch_size*
	The group. A *lut* is the look-up table of a PBS.

*count*, *min*, *avg*, *p50*, *p90*, *p99*, *max*, *sum*
	Statistics of the instructions' latency, or by batch size of the batches'.

*full*, *flush*, *timeout*, *service_avg*
	By batch size: how many batches had each cause, and their mean service.

*pbs*, *fill*
	Totals by batch size: the PBS in those batches, and their share of the places
	that the batches had.

## histogram

A row for each bucket behind those percentiles. The default is *--by unit*.

*opcode*, *unit*, *lut*, *batch_size*
	The group.

*le*, *count*
	The largest value in the bucket, and how many it holds. Not cumulative.

## batches

A row for each PBS batch. *--by flush* gives one for each run of PBS up to one
that flushes, or up to idle; a batch's *service* and *timeout_lost* then go to
the run of its first member.

*--by cause* gives a row for each *batch_size* and *cause*, with the *count*,
*min*, *avg*, *max* and *sum* of the known latencies, and those batches'
*service_avg* and summed *timeout_lost*.

*iop*, *size*
	The IOp of its first member, and the number of members.

*cause*
	What started it: full, flush or timeout.

*start*, *service*
	When it began to run, and the time from then to its first Retire.

*timestamp*, *reltime*
	Of its last Retire.

*latency*
	From the previous batch's last Retire to its own, so waiting is included.

*timeout_lost*
	How long it was ready and waited for the timer.

*count*
	Total: the number of batches.

## iops

A row for each IOp.

*iop*, *label*, *fingerprint*
	Its number from 0, its name (from its producer, from *name*, or else
	the operation that it computes), and a hash of its
	dataflow.

*start*, *span*
	The timestamp of its first event, and the time from there to its SYNC.

*wall_time*
	The time of day of its start, if its producer was live.

*gap*
	For how long before its start no IOp was open: 0 if it was queued behind
	another, and null for the first after a break.

*iid*
	The id in its SYNC, from tfhe-rs 1.7 on, which all boards of a cluster share.

*own*
	Its span, less the time that it shares with IOps that end before it. So it is
	*span* for an IOp that ran alone, and no time counts twice.

*runtime*
	From its first Retire to its last. This is upstream's figure.

*complete*
	Whether its start and its SYNC were both captured. If not, *span* and
	*runtime* are null.

*instructions*, *pbs*, *batches*, *timeouts*
	Its Issues, the SYNC left out; its PBS; its batches, and those that timed out.

*--by label* and *--by fingerprint* give a row for each group, with the other
key too if all its runs share it. IOps without the key are in a row where it is
null, as are those beyond 16,384 groups. The groups cover pruned time too.

*count*, *min*, *avg*, *p50*, *p90*, *p99*, *max*, *sum*
	Statistics of the span, over complete IOps.

*slowest*, *timeouts*, *incomplete*
	The number of the IOp with the longest span, the group's timed-out batches,
	and how many IOps were left out.

## history

A row for each step of time, or with *--by label* for each label in each step. An IOp counts in the
step where it starts, with all of its batches. It covers pruned time too; see _history.md_.

*time*, *label*
	The start of the step: a time of day, or a timestamp if the range is given as @CYCLES or
	the file has no time of day. Steps start at multiples of their length, in UTC.

*iops*, *pbs*, *batches*, *timeouts*
	IOps begun, and their PBS, batches, and batches that timed out.

*fill*, *timeout_lost*
	The share of those batches' capacity that was used, and the time that they waited for the
	timeout.

*busy*
	The share of the *watched* time in which some IOp was open. It is null if there is no such
	time, or if events with no time of day arrived faster than they ran.

*watched*
	The share of the step that is inside the range, and in which a producer was there to report
	what happened. A file is watched from its first event to its last.

*span_p50*, *span_p99*, *span_max*, *slowest*
	Of the complete IOps. *slowest* is a number for *explain --iop*.

*lost*
	Events that a producer reported missing.

*step*
	A total: the length of a step.

## throughput

Divides the watched time among its uses, and says which limits the IOps a second. It covers pruned
time too; see _throughput.md_.

*part*, *time*, *share*
	The rows sum to the total *time* exactly. A part that is not known is null.

*idle*, *timeout*, *waiting*, *empty*, *useful*, *unknown*
	The parts, which are columns with *--by label*. In *idle*, no IOp is open. In *timeout*, the
	PBS unit waits for its timer, and in *waiting* for loads or arithmetic. The time in which a
	batch runs is divided between *empty* and *useful*, by the share of its places that are
	used. In *unknown*, an IOp is open but the trace does not show what the PBS unit does; it
	has a row only if there is such time.

*label*, *own*
	With *--by label*: a kind of IOp, and the time in which one was open. Where several are, the
	time goes to the one that ends first.

*iops*, *iops_per_second*, *pbs_per_second*
	The IOps that began, and their rate and that of their PBS over the total *time*.

*limit*, *verdict*
	The largest part other than *useful*, or null if what is unknown could change that; and a
	sentence that says so and names the next step.

*name*
	In the section *phases*, which *--app* adds: the application's innermost span, or null for
	the time in none. The row has the watched *time* in it, how much of that was *idle*, and the
	*iops* that began.

*uncertainty*, *uncertainty_avg*
	With *--app*: how far from its true time of day one of those IOps may have been placed, at
	most and on average.

## incidents

A row for each thing that went wrong, oldest first. It covers pruned time too; see _history.md_.

*time*, *duration*
	When it began, and how long it took; null while it lasts. A file with no time of day has a
	timestamp on its own clock, and no duration.

*kind*
	*stall*, *unwatched*, *loss*, *reset*, *parameters* or *sync-collision*.

*iop*
	The oldest IOp that was open. For a collision, the one whose SYNC is lost.

*detail*
	What happened. For a stall, the oldest instruction of each unit.

*count*
	A total: the number of rows.

## instructions

A row as each instruction passes the event that *--stage* names. A board's
Refill has only its time.

*opcode*, *args*, *unit*, *iop*
	The instruction, the unit that runs it, and its IOp.

*timestamp*, *reltime*, *delta*
	The event's time: on the stream's clock, from the IOp's first event, and from
	the IOp's previous event of this stage, or else its first.

*issued*, *latency*
	The timestamp of its Issue, and the time from there to its Retire.

*dependency_wait*
	From its Refill to the opening of its last lock.

*dispatch_wait*
	From then to its Issue. This includes waiting for a full unit to accept it.

*queue_wait*
	From its Issue to the Retire of the unit's previous instruction, or to the
	start of its batch.

*service*
	From then to its Retire.

## events

A row for each event, as it was logged.

*event*, *insn*, *iop*
	Its kind, its instruction in assembly, and that one's IOp.

*timestamp*, *reltime*
	Its time on the stream's clock, and from the IOp's first event.

## explain

Where the time of one IOp went: the slowest, unless *--iop* names another.
_explain.md_ has the method. The main table is the time budget.

*part*, *time*, *share*
	A state of the PBS unit, the time in it, and its part of the span. The total
	*time* is the sum of the parts.

*iop*, *label*, *fingerprint*, *start*, *span*, *instructions*, *pbs*, *batches*, *timeouts*
	Totals, as in *iops*.

*fill*
	The share of the places that were used, in the batches that hold one of its PBS.

*pbs_depth*
	The longest chain of PBS in which each needs the result of the one before.

*live_pbs*
	The PBS whose results a store outside the heap needs.

*min_batches*, *lower_bound*
	A number of batches and a time that no program with the same live operations
	beats on that hardware.

*pbs_mode*
	*bpip* or *ipip*; null if neither *--pbs-mode* nor the trace says.

*batch_capacity*, *batch_timeout*
	The parameters that the figures rest on.

The section _units_ has a row for each of LD, ST, ALU and PBS.

*unit*, *instructions*
	The unit, and how many of the IOp's instructions it ran.

*busy*, *share*
	The time with at least one of them between Issue and Retire, and its part of
	the span.

*working*
	The time with at least one in service, which leaves out queueing and timeouts.

The section _critical_path_ has a row for each kind of segment and each table or
opcode, longest first. After 16 rows the rest are summed by kind.

*kind*, *unit*, *operation*
	What the path waited for, where, and the table or opcode.

*count*, *time*, *share*
	The segments, their time, and its part of the span.

*queued*
	The part of that time that is in the instructions of other, queued IOps.

*--details* adds the section _critical_segments_, with each in order of time.

*start*, *duration*
	A timestamp, and the segment's length.

*insn*, *issued*, *iop*
	The instruction, the timestamp of its Issue, and its IOp.

*index*
	Its place in the program, from 0. Null with stale Refills, and for another
	IOp's.

It also adds the section _batches_, with each batch that counts for the IOp, holds
one of its PBS, or waited or ran during its span. *batch*, *iop*, *size* and
*reltime* are as in _timeouts_.

*cause*, *start*, *service*, *timeout_lost*
	As in *batches*.

*own*
	How many of its members are the explained IOp's.

The section _timeouts_ has a row for each batch that timed out and either counts
for the IOp or waited during its span. Its *insn* and *index* are those of the
batch's last PBS in program order; with stale Refills, the last to issue.

*batch*
	Its place among the batches of the span, from 0.

*iop*, *size*, *reltime*
	The IOp that it counts for, its members, and its last Retire from the start of
	the explained IOp.

*timeout_lost*
	The part of its wait that lies in the span. These sum to the budget's timeout.

*wait_start*
	When that part began, from the start of the explained IOp.

The section _advice_ has a row for each of those batches whose last PBS is the
IOp's own: flushes first, then by cycles.

*action*
	"add flush" where the trace shows that this saves the batch's wait. Otherwise
	"needs reordering", "no sure saving" or "order unknown".

*saving*
	For "add flush", that wait, less what a board overlaps with other work.
	Otherwise null.

*verified*
	False for "order unknown".

*occurrence*
	Which of the program's instructions with that text it is, from 1.

*flushes*, *add_flush*
	Totals: the number of flushes, and their indexes as
	*hputrace-mockup --add-flush* takes them.

*hint*
	A total that points to *hputrace-tune optimize* if a timeout has no safe flush.

The section _waits_ is there if the IOp has an iid. It lists its waits for other
boards, as *cluster* does.

*stalled*, *waiting*, *from*, *flag*
	As in *cluster*; *reltime* is the stall's end, and *share* is that of
	*waiting*. The last two are null without *--board*.

## cluster

The IOps of several boards, matched by iid and on one clock, with a row for each
IOp and board. A directory stands for the files in it. _cluster.md_ has the
method, and what it assumes.

*iid*, *stream*, *iop*, *span*, *pbs*
	As in *iops*, for that board's stream.

*start*, *uncertainty*
	When it began on the common clock, and how far any of its times there may be
	off. Null if nothing ties the board to that clock.

*waiting*
	Time in which its Refills had stopped and the pool was empty.

*straggler*
	Whether it finished last; null if that cannot be told.

*pbs_share*
	Its part of the IOp's PBS.

*iops*, *unmatched*
	Totals: the cluster's IOps; and those that have no iid, or that notify or wait
	and are on no other board.

*balance*
	A total: the PBS of an average board, divided by those of each IOp's busiest
	board. It is 1 if the work is shared evenly.

*slowest*
	A total: the board with the largest *slowdown*, if that is above 2%.

*reference*, *max_uncertainty*
	Totals: the board whose counter is the common clock, and the largest
	*uncertainty*.

The section _boards_ sums *iops*, *pbs* and *waiting* for each board.

*awaited*
	The others' *waiting* that is known to have been for it.

*last*
	How often it was the *straggler*.

*slowdown*
	How much longer its batches took than the quickest board's of the same sizes.

The section _offsets_ has a row for each run of a board's IOps, which starts at
*iop* and has *iops* of them.

*offset*
	What to add to its counter to get the common clock.

The section _waits_ has a row for each stall that emptied the pool, outlasted
*--link-delay* or has a known cause. Its *start* is when the Refills stopped.

*stalled*, *reltime*
	How long they stopped for, and when they resumed, from the IOp's start.

*from*, *flag*, *notified*
	The board whose NOTIFY ended it, and that NOTIFY's flag and time on the common
	clock. Each is null if it cannot be told.

*released*
	The Issue, on the common clock, of the instruction that then entered the pool.

With *--details*, the section _notices_ lists every NOTIFY.

## calibrate

A row for each parameter of the scheduler's model, as far as the capture tells
it. Times are in cycles whatever *--unit* says. With *-o*, the file is one that
*--params* of *hputrace-tune* and *hputrace-mockup* reads.

*parameter*, *value*
	Its name, and its value if the capture tells that within 2%.

*low*, *high*
	The range that the capture allows. An end is null if it has no bound.

*samples*
	The instructions, batches or scheduler's steps that were timed, or the times that the
	pool, a queue or the PBS unit was seen full.

*default*, *chosen*
	The V80's with that scheduler, and what the file gets: the value, or else
	the default, or else what fits the capture together with the other rows.

*note*
	Why there is no value, or that the value is a mean.

*scheduler*
	A total: *board* or *simulator*, whichever wrote the capture. The rows are
	fitted to it. Null if there are too few readings to tell.

## inflight

A row for each instruction that is issued and not retired, oldest first in each
unit.

*unit*, *insn*, *iop*, *label*
	Where it is, its assembly text, and its IOp's number and label.

*stage*, *age*
	Either issued or read-unlocked, and the time from its Issue to the stream's
	latest event. A SYNC that the board has lost has the stage sync-collision, and no age.

*issued*, *waiting*, *state*, *silent_for*
	Totals: the number of rows, how many more wait in the pool, the stream's
	state, and how long it has been silent.

# COMMANDS FOR SPANS

_spans.md_ explains the terms. A retired HPU instruction is a span too.

## summary

A row for each group, by descending *sum*, with ties in order of appearance. If the
first key is a number, such as *step*, the rows are in its order instead. The totals are over all groups, hidden ones too.

*name*, *type*, *category*, *track*, *rank*, *device*, *step*
	The group. *--by* takes any of these, joined by commas; the default is *name*.

*count*, *min*, *avg*, *p50*, *p90*, *p99*, *max*, *sum*
	Statistics of the durations.

*self*, *share*
	The sum of the self times, and its share of the *self* of all groups.

*groups*
	Total: their number.

## top

A row for each name, by descending *self*.

*name*, *count*, *avg*, *sum*, *self*, *share*
	As in *summary*. For QNN, the total *sum* is that of all cycles.

*detail*
	With *--details*: that of the name's first span.

*operators*
	Total: the number of names, those that took no time included. Pooled ones
	count as one.

*inferences*, *per_inference*, *latency*
	Totals for a model: how often it ran, the *self* of one run, and its mean latency.

*model*
	Where there are several, the row's. The section _models_ then has those three
	figures for each, and the last two totals are null.

## steps

A row for each step on each rank and device, or with *--by epoch* for each epoch
that a rank has ended. An epoch has the sums of its steps' device times. Without
device tasks, *computing* to *free* are null and the four after them are left out. A rate that cannot be
known is null, not 0.

*step*, *epoch*
	Their numbers. Device tasks in a profile with no steps are one step with no
	number.

*rank*, *device*
	Each is there if the stream tells it. They are the second and third columns if
	there are several ranks or devices, and otherwise the last.

*slowest_rank*, *slowest_by*
	With several ranks: the one whose *duration* in this step is the longest, null
	if all are equal; and that duration less the shortest.

*late_rank*, *late_by*
	With several ranks, by step: the one that the others waited for longest in
	their collectives, and how late it was. Null if they waited under 1.5% of the step.

*ranks*, *straggler*
	Totals: their number, and the one that keeps the others waiting, if any does
	by more than noise explains.

*straggler_by*, *straggler_cause*, *straggler_steps*, *compared_steps*
	Totals: how late it is in a step; whether it is *computing* or *idle* for
	longer than the others; in how many steps it was late, and of how many.

*duration*
	From its start, or from when the tasks of the step before have ended, until
	its span and its tasks have. For a step that has no span, its tasks stand in.

*host_duration*
	With *--details* and device tasks: of its own span.

*samples*
	Null unless the program gave them. The total is of the steps that have ended.

*batches*, *batch_avg*
	Of an epoch or in total: the steps that have ended, and the mean of their
	durations. If no step has a span, the total counts those that tasks name.

*computing*, *communication*
	The length of the union of the device tasks of that kind, on all of the
	device's tracks. Time that two steps share counts for one of them.

*overlapped*, *free*
	While both kinds ran, and while neither did within *stage*.

*not_overlapped*
	*communication* less *overlapped*.

*stage*
	The step's share of the device's timeline: the time of its tasks, and the free
	time before each. In total, from the first task's start to the last one's end.

*preparing*
	From the step's start to its first task's.

*bubble*, *stage_less_bubble*, *not_overlapped_less_bubble*
	By step. *bubble* is the time in tasks whose names start with hcom_receive, in
	which an Ascend pipeline's stage waits for the one before it. *--details* adds
	the other two. The first is the time from the first task's start to the last
	one's end, less *bubble*. The second is *not_overlapped* less *bubble*, and at
	least 0.

*total_time*
	Total: the runs' durations. For a run with no span, or none yet, from its
	first step's start until its steps and their tasks have ended. Of several ranks, the longest.

*batches_per_second*, *samples_per_second*
	Over an epoch's *duration*, or in total over *total_time*.

*time_per_batch*
	Total: *total_time* over *batches*, so validation and gaps are in it.

*epochs*, *epoch_min*, *epoch_avg*, *epoch_max*
	Totals of the epochs that have ended.

*iops*, *iops_per_second*, *iop_avg*, *time_per_iop*
	Totals of an HPU stream, whose steps are IOps. Its table leaves out the figures
	of batches, samples and epochs; other formats keep them, with IOps as batches.

## spans

A row for each span, of any role, as it was stored: on each track, in order of
end.

*name*, *type*, *category*, *track*
	Texts to group and filter by; any may be missing. A track is a thread or a
	device's queue.

*start*, *duration*, *self*
	Nanoseconds, or cycles where the source has no clock. Some sources give no
	start. *self* is the duration less that of its direct children.

*depth*
	How many spans of its track contain it.

*step*, *epoch*, *items*
	The step and the epoch that it is or belongs to, and the samples in a batch.

*role*
	One of work; a summary of other spans; a training run, epoch or step; or one
	inference of a model.

*detail*
	Further fields, as text.

*latency*
	In a stream of cycles, the time of a model's span.

*rank*, *device*, *chain*
	With *--details*: its track's rank and device, and for an
	asynchronous span a number that it shares with those it can nest in.

# COMMANDS FOR ANY STREAM

## compare

Compares streams or files with the first of them. The main table has a row for
each. For HPU events it sums the groups of IOps that every stream has, and the
section _iops_ has a row for each group in each stream; see _explain.md_.

*stream*, *runs*
	The stream, and how many IOps the row stands for.

*label*, *fingerprint*
	The group's label, from the first stream that gives it one, and the fingerprint
	of this stream's runs, if they share one. With *--pair order*, the IOp's own
	label too. A stream that lacks the group has the group's.

*total*, *delta*, *ratio*
	The median *own* time, or the percentile of *--on*; its difference from the first
	stream's; and its ratio to that.

*compute_delta*, *timeout_delta*, *filling_delta*, *starved_delta*
	The change in each part of the median run's budget. With the next, they sum to
	*delta*.

*overlap_delta*
	Only where IOps overlap. A budget covers a whole span, and this takes off the
	change in the time that goes to other IOps.

*compute*, *timeout*, *filling*, *starved*
	The same as those four changes, in JSON and CSV only.

*status*
	One of baseline, same, faster, slower and regression; absent from this stream;
	or new, if the first lacks it.

*place*
	With *--pair order*, the pair's number, from 0.

*iop*
	The run that stands for the group in this stream, for *explain --iop*.

*instructions*, *pbs*, *batches*, *timeouts*
	That run's counts, in JSON and CSV only.

*matched*, *one_sided*
	Totals: the groups that are in every stream, and the rest.

*judged*, *regressions*, *absent*, *incomplete*
	Totals of the gate, in every kind of comparison: the groups that it paired with
	the first stream's, and those that are slower by more than *--fail-above*. With
	*--strict*, the first stream's groups that another lacks, and incomplete IOps.

Where IOps overlap, the section _sum_ has a row for each stream.

*overlaps*
	Whether its IOps do.

*total*, *delta*, *ratio*, *status*
	The own time that the first stream's IOps would take in it, of the groups that
	both have; and its change.

With *--by* and a key of *latency*, each of its groups has a row for each
stream. A stream that lacks the group has a *count* of 0 and nulls.

*opcode*, *unit*, *lut*, *batch_size*
	The group.

*count*, *total*
	Its instructions or batches, and the sum of their latencies.

*avg*, *avg_delta*, *avg_ratio*
	Their average, and its change. *--fail-above* judges this, since sums depend
	on how long each stream ran.

*p50*, *p50_delta*, *p50_ratio*
	With *--on p50*, that percentile and its change, which are then judged instead.
	Likewise for p90, p99 and max, and for spans.

For spans, the rows are in natural order (run2 before run10). With *--by* and
keys of *summary*, each group has a row for each stream. If the first key is a
text, the groups are in order of their change in self time. Without *--by*, the
section _changes_ has such rows for the ten names that changed most.

*name*, *type*, *category*, *track*, *rank*, *device*, *step*
	The group. Where a stream has several models, *track* is always a key.

*total*
	The model's mean latency if the stream has one and there is no filter;
	otherwise the *self* of all its work, or the time of the spans chosen by name,
	with their children. With *--by*, the group's *sum*, or null where a stream
	lacks it. A model's work is divided by its inferences, and under *--split*
	other work by its spans.

*count*, *self*, *self_delta*, *status*
	The group's spans, their self time, and its change. A stream that lacks the
	group has 0 of both. The self time is divided as *total* is, and a model's
	count by its inferences. With *--fail-above*, whole streams have a *status* too.

*baseline*, *measure*
	Totals: the first stream, and what *total* is: latency, work, mixed, or under
	*--split* average.

Where the first stream has steps, the section _steps_ has a row for each stream.

*steps*, *time*, *delta*, *ratio*, *status*
	Its steps, on all ranks; their average time, or that of *--on*; and its change.

## streams

A row for each stream.

*name*, *record*
	The stream, and what it holds: hpu, span or cycle-span.

*state*
	One of running, idle, stalled, feed-lost and closed; see _daemon.md_.

*events*, *instructions*, *pbs*
	Records of any kind; instructions and PBS that were issued and retired.

*iops*, *batches*, *timeouts*
	IOps begun; batches closed, and those that timed out.

*unmatched*, *lost*
	Events without their partner, and records that a producer reported missing.

*batch_capacity*, *freq_mhz*
	The parameters in force.

*ranks*
	Total, for one stream whose spans have ranks: their number.

*age*
	Since the daemon last received anything to store.

*stored_bytes*, *unrecorded*, *recording*
	As in *status*.

*board*
	Whether its latest writer was a feed of *--device*.

## status

A row for each stream, and totals about the daemon.

*name*, *stored_bytes*, *segments*
	The stream; the size of its capture, summaries, history and outliers; and the
	number of its capture's files.

*recording*, *problem*
	Whether new records reach the disk, and why that has stopped.

*unrecorded*
	Records that were analysed but could not be stored.

*version*, *uptime*, *data_dir*, *retain_size*, *retain_time*
	The daemon's release, the time since it started, and its settings.

*connections*, *streams*, *queries*
	How many it has. Only queries that have a thread of their own count.

*query_memory*, *query_memory_used*
	The bytes that all queries may hold, and that they hold now.

## watch

Follows the streams live; see _watch.md_. In JSON, each sample has these keys
for each stream.

*name*, *record*, *state*
	As in *streams*.

*events*, *lost*, *batches*, *timeouts*, *fill*, *batch_sizes*
	Since the stream began. The last is the number of batches of each size.

*events_per_s*, *pbs_per_s*, *timeouts_per_s*
	Over the last interval.

*busy*
	The share of the last interval in which some IOp was open; null with no feed.

*idle*, *timeout*, *waiting*, *empty*, *useful*, *unknown*
	The shares of the last interval that *throughput* defines.

*recent_fill*, *recent_latency*
	Of the batches that closed in the last interval.

*unit*, *freq_mhz*
	The unit of *recent_latency*, and the clock behind it.

## export

Writes streams or files in another format, and prints no table; see _export.md_.

## sql

Runs one statement on the tables of a sqlite export, which _export.md_ lists.
The statement chooses the columns.

## report

Writes a folder of exports, with a page to look at; see _report.md_. Of several
streams or files, the page is their comparison, and the gate of *compare* applies;
or with *--cluster*, the answer of *cluster*.

*file*, *bytes*
	Each file that was written, and its size.

## serve

Serves the page of *report* for the daemon's streams, for those that are named,
or for files, until it is stopped; see _serve.md_. The page fetches what is asked
for, and follows a stream as it grows. The first line of standard output is its
address, which holds a random token: anyone who has it can read the streams. It
listens only on loopback, so use *ssh -L* from another machine. The page can
change nothing, and can name no file.

## name

Gives IOps that have no label of their own a name, past and future: *name*
_FINGERPRINT_ _TEXT_ those with that fingerprint, and *name --programs* _DIR_
those that run the programs there. *--remove* forgets a name. With or without
a change, it lists all the names.

*fingerprint*, *label*
	What an IOp must have, and what it is then called.

*source*
	given, program, template or computed. A template takes a scalar and fits
	whatever that is; its *fingerprint* is that with every constant 0. A
	computed name is the operation that an IOp was found to compute, by trials
	and not by proof. It shows where no other name does.

*same_as*
	A program of another name that a trace cannot tell from this one. IOps that
	fit both get neither name.

*user*
	The user on whose streams it shows; null for all streams.

## prune

Drops the records of the stream that is named, and keeps its lifetime
statistics and its history. It answers once the disk has the change. Like *delete*, it takes the
name as its operand or from *--stream*, and has no default.

*name*, *freed_bytes*
	The stream, and the space that it gave back.

## delete

Removes the stream that is named, unless it has a writer.

*name*, *freed_bytes*
	As in *prune*.

# OPTIONS

*hputrace-query* _COMMAND_ *--help* says which of these a command takes.

; options of hputrace-query

# ENVIRONMENT

*HPUTRACE_TIMEOUT*
	How long to wait for a daemon that shows no life, such as one that is stopped
	or still starting: 60s by default, 0 for ever. A line on standard error tells
	of the wait. A slow answer from a daemon that is at work has no limit.

*NO_COLOR*
	Turns colour off.

*TMPDIR*
	Where *--file* keeps its daemon's data while it runs, and exports their
	temporary files.

# EXIT STATUS

*0*
	It answered, perhaps with warnings or with no rows. Also when the reader
	leaves early, as *head*(1) does.

*1*
	It failed: no daemon, no such stream, an unreadable file, an answer that broke
	off, a full disk, a gate that could not judge.

*2*
	Wrong usage.

*3*
	*--fail-above* of *compare* or *report* found a regression, or *--strict*
	something missing.

# EXAMPLES

```
hputrace-query --file trace.json latency --batch-size
hputrace-query --stream fpga0 iops --since 10m --sort span --limit 5
hputrace-query compare before.json after.json --fail-above 2%
hputrace-query --file trace.json explain --section advice
hputrace-query --file profile.json.gz top -k 20
```

# SEE ALSO

*hputraced*(8), *hputrace-feed*(1), *hputrace-tune*(1), and in _/usr/share/doc/hputrace/docs_ the
pages named above, _output.md_ for filters and formats, _time.md_ for ranges, and
_warnings.md_
