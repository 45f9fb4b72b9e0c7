/* The tracker has noted what each step of each instruction waited for, so the walk only follows
 * those notes. Every leg ends where the walk stands and is clipped to the span, which is why they
 * sum to it whatever the trace holds. */
#include "daemon/explain/path.h"

#include "base/sort.h"

/* Each life has three events that can be waited for. */
#define STEPS_PER_LIFE 3

struct walk {
    struct hpu_path path;
    uint64_t time, floor;
};

const char *hpu_leg_kind_name(enum hpu_leg_kind kind)
{
    return (const char *[]){"compute",  "timeout", "read",   "service",
                            "dispatch", "refill",  "unknown"}[kind];
}

static void go_back(struct walk *walk, uint64_t time, enum hpu_leg_kind kind,
                    const struct hpu_life *life)
{
    struct hpu_path *path = &walk->path;

    time = HPU_MAX(time, walk->floor);
    if (time >= walk->time)
        return;
    HPU_APPEND(path->legs, path->count, path->capacity,
               (struct hpu_leg){time, walk->time - time, kind, life});
    walk->time = time;
}

/* Each of these three returns what came before. */
static struct hpu_moment before_issue(struct walk *walk, const struct hpu_life *life)
{
    bool entered_last =
        life->entered == HPU_NONE ? life->room.kind != 0 : life->entered >= life->release.time;

    if (!entered_last) {
        go_back(walk, life->release.time, HPU_LEG_DISPATCH, life);
        return life->release;
    }
    go_back(walk, life->entered, HPU_LEG_DISPATCH, life);
    go_back(walk, life->room.time, HPU_LEG_REFILL, life);
    return life->room;
}

static struct hpu_moment before_unlock(struct walk *walk, const struct hpu_life *life)
{
    bool pbs = hpu_insn_unit(life->word) == HPU_UNIT_PBS;

    go_back(walk, life->read_gate.time, pbs ? HPU_LEG_READ : HPU_LEG_SERVICE, life);
    return life->read_gate;
}

static struct hpu_moment before_retire(struct walk *walk, const struct hpu_life *life)
{
    bool pbs = hpu_insn_unit(life->word) == HPU_UNIT_PBS;

    if (life->begun == HPU_NONE) {
        go_back(walk, life->issued, HPU_LEG_UNKNOWN, NULL);
        return hpu_life_moment(life, HPU_ISSUE, life->issued);
    }
    go_back(walk, life->begun, pbs ? HPU_LEG_COMPUTE : HPU_LEG_SERVICE, life);
    go_back(walk, life->gate.time, HPU_LEG_TIMEOUT, life);
    return life->gate;
}

static void walk_back(struct walk *walk, const struct hpu_window *window, uint64_t id)
{
    size_t steps = STEPS_PER_LIFE * window->life_count;
    unsigned kind = HPU_ISSUE;

    for (const struct hpu_life *life;
         steps > 0 && walk->time > walk->floor && (life = hpu_window_life(window, id)); steps--) {
        struct hpu_moment before = kind == HPU_ISSUE       ? before_issue(walk, life)
                                   : kind == HPU_RD_UNLOCK ? before_unlock(walk, life)
                                                           : before_retire(walk, life);

        if (before.time == HPU_NONE)
            break;
        id = before.id;
        kind = before.kind;
    }
    go_back(walk, walk->floor, HPU_LEG_UNKNOWN, NULL);
}

static int by_time_descending(const void *left, const void *right)
{
    const struct hpu_leg_group *a = left, *b = right;

    if (a->time != b->time)
        return a->time < b->time ? 1 : -1;
    if (a->kind != b->kind || !a->example)
        return (int)a->kind - (int)b->kind;
    return a->example->id < b->example->id ? -1 : 1;
}

/* HPU_NONE for the kinds that are not divided. */
static uint64_t operation_of(const struct hpu_leg *leg)
{
    if (leg->kind == HPU_LEG_COMPUTE || leg->kind == HPU_LEG_TIMEOUT)
        return hpu_insn_lut(leg->life->word);
    return leg->kind == HPU_LEG_SERVICE ? hpu_insn_opcode(leg->life->word) : HPU_NONE;
}

static void condense(struct hpu_path *path, uint64_t iop)
{
    uint32_t(*numbers)[HPU_LUTS] = hpu_alloc(HPU_LEG_KINDS, sizeof *numbers); /* From 1. */
    size_t capacity = 0;

    for (const struct hpu_leg *leg = path->legs; leg < path->legs + path->count; leg++) {
        uint64_t operation = operation_of(leg);
        uint32_t *number = &numbers[leg->kind][operation % HPU_LUTS];

        if (*number == 0) {
            *number = (uint32_t)++path->group_count;
            path->groups = hpu_grow(path->groups, &capacity, *number, sizeof *path->groups);
            path->groups[*number - 1] = (struct hpu_leg_group){
                .kind = leg->kind, .example = operation == HPU_NONE ? NULL : leg->life};
        }
        path->groups[*number - 1].count++;
        path->groups[*number - 1].time += leg->duration;
        path->groups[*number - 1].queued += leg->life && leg->life->iop != iop ? leg->duration : 0;
    }
    hpu_sort(path->groups, path->group_count, sizeof *path->groups, by_time_descending);
    hpu_free(numbers);
}

struct hpu_path hpu_path_find(const struct hpu_window *window)
{
    struct walk walk = {.time = window->iop.end, .floor = window->iop.start};
    struct hpu_path *path = &walk.path;

    if (!hpu_window_is_whole(window) || window->issued_count == 0)
        return *path;
    walk_back(&walk, window, window->issued[window->issued_count - 1]);
    for (size_t i = 0; i < path->count / 2; i++) {
        struct hpu_leg leg = path->legs[i];

        path->legs[i] = path->legs[path->count - 1 - i];
        path->legs[path->count - 1 - i] = leg;
    }
    if (path->count > 0)
        condense(path, window->number);
    return *path;
}

void hpu_path_fini(struct hpu_path *path)
{
    hpu_free(path->legs);
    hpu_free(path->groups);
    *path = (struct hpu_path){0};
}
