#include "clients/feed/profiles/chrome/threads.h"

static uint32_t add(struct hpu_threads *threads, struct hpu_text key, uint32_t process)
{
    uint32_t index = hpu_text_table_add(&threads->keys, key);

    threads->at = hpu_grow(threads->at, &threads->capacity, index + 1, sizeof *threads->at);
    threads->at[index] = (struct hpu_thread){.process = process};
    return index;
}

uint32_t hpu_threads_find(struct hpu_threads *threads, struct hpu_text pid, struct hpu_text tid)
{
    char bytes[2 * HPU_THREAD_ID_SIZE + 1];

    pid.size = HPU_MIN(pid.size, HPU_THREAD_ID_SIZE);
    tid.size = HPU_MIN(tid.size, HPU_THREAD_ID_SIZE);
    memcpy(bytes, pid.data, pid.size);
    bytes[pid.size] = '\0';
    memcpy(bytes + pid.size + 1, tid.data, tid.size);

    struct hpu_text key = {bytes, pid.size + 1 + tid.size};
    uint32_t index = hpu_text_table_find(&threads->keys, key);

    if (HPU_LIKELY(index) || threads->keys.count >= HPU_THREAD_LIMIT)
        return index;

    uint32_t process = hpu_text_table_find(&threads->keys, pid);
    return add(threads, key, process ? process : add(threads, pid, 0));
}

static const char *either(const struct hpu_profile *profile, uint32_t name, const char *otherwise)
{
    return name ? hpu_text_table_text(&profile->names, name).data : otherwise;
}

static uint32_t name_track(struct hpu_threads *threads, struct hpu_profile *profile, uint32_t index,
                           bool async)
{
    const struct hpu_thread *thread = &threads->at[index], *process = &threads->at[thread->process];
    const char *pid = hpu_text_table_text(&threads->keys, index).data, *tid = pid + strlen(pid) + 1;
    const char *outer = either(profile, process->device ? process->device : process->name, pid);
    const char *inner = either(profile, thread->name, tid);
    struct hpu_buf text = {0};

    hpu_buf_printf(&text, "%s%s%s%s", outer, *outer && *inner ? " / " : "", inner,
                   async ? " (async)" : "");
    if (text.size == 0 && (thread->site.rank || thread->site.device))
        hpu_buf_puts(&text, "main"); /* Only a track that has a name can have a site. */

    uint32_t track = hpu_profile_label(profile, hpu_text_of(hpu_buf_text(&text)));
    if (*hpu_by_name(&threads->taken, track)) {
        hpu_buf_printf(&text, " (%s:%s)", pid, tid);
        track = hpu_profile_label(profile, hpu_text_of(hpu_buf_text(&text)));
    }
    *hpu_by_name(&threads->taken, track) = track;
    hpu_profile_place(profile, track, thread->site);
    hpu_buf_fini(&text);
    return track;
}

uint32_t hpu_threads_track(struct hpu_threads *threads, struct hpu_profile *profile,
                           uint32_t thread, bool async)
{
    uint32_t *track = &threads->at[thread].tracks[async];

    return HPU_LIKELY(*track) ? *track : (*track = name_track(threads, profile, thread, async));
}

void hpu_threads_fini(struct hpu_threads *threads)
{
    hpu_text_table_fini(&threads->keys);
    hpu_by_name_fini(&threads->taken);
    hpu_free(threads->at);
}
