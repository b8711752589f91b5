#include <stdio.h>
#include "queue.h"

/* A binary heap of jobs, the earliest deadline first. */
struct job {
    long deadline;
    const char *name;
    int weights[4];
};

static struct job heap[1024];
static int size = 0, limits[3] = {1, 0x10, 256};

static void swap(struct job *a, struct job *b) {
    struct job held = *a;
    *a = *b;
    *b = held;
}

int push(const char *name, long deadline) {
    if (size >= sizeof(heap) / sizeof(struct job)) return -1;  // full
    int at = size++;
    heap[at].name = name;
    heap[at].deadline = deadline;
    while (at > 0 && heap[(at - 1) / 2].deadline > heap[at].deadline) {
        swap(&heap[at], &heap[(at - 1) >> 1]);
        at = (at - 1) / 2;
    }
    return at;
}

double score(struct job *job, unsigned int now) {
    double total = 0.0;
    for (int i = 0; i < 4; i++) {
        switch (job->weights[i] % 3) {
        case 0:
            total += (double) job->weights[i] * 1.5;
            break;
        default:
            if (!job->name || job->name[0] == '\0')
                continue;
            else
                total -= now > job->deadline ? now - job->deadline : 0;
        }
    }
    printf("job %s scores %f\n", job->name, total);
    return total;
}
