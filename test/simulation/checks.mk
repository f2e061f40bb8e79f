# make check-simulation    some hundred seeds of the whole daemon in a simulated world, under ASan
# make simulation SEED=N   one of them, with its log
# make soak-simulation     100,000, without ASan

.PHONY: check-simulation simulation soak-simulation

# A thread can be pre-empted at any branch of these. A named file may be in any folder, and make stops
# if it is in none.
PREEMPTED_FILES := queue.c async_worker.c thread_pool.c loop.c run.c reload.c file/writer.c \
	mqtt/session.c ring.c ring_reader.c
PREEMPTED := $(sort $(filter src/pipeline/% src/alarm/% src/telemetry/t%,$(SOURCES)) \
	$(foreach file,$(PREEMPTED_FILES),$(or $(filter %/$(file),$(SOURCES)),$(file))))
WRAPPED := pthread_create pthread_join pthread_detach ppoll getrandom sendmsg writev fsync _exit \
	memory_map memory_unmap socket sendmmsg pthread_mutex_lock

$(BUILD)/obj/preempted/%.c.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(CFLAGS) -fsanitize-coverage=trace-pc -MMD -MP -c -o $@ $<

# From the archive, which gives only what is called and not defined here.
$(BUILD)/simulation: $(call objects_of,$(wildcard test/simulation/*.c) $(PREEMPTED:%=preempted/%)) \
		$(BUILD)/libroicastd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(OWN_LIBS) $(WRAPPED:%=-Wl,--wrap=%)

SIMULATION_ASAN = $(call variant,asan,$(ASAN_FLAGS)) $(BUILD)/asan/simulation
CHECK_SEEDS ?= 400
SOAK_SEEDS ?= 100000

check-simulation:
	@+$(SIMULATION_ASAN)
	@mkdir -p $(REPORTS); $(BUILD)/asan/simulation 0 $(CHECK_SEEDS) > $(REPORTS)/simulation.tap || \
		{ cat $(REPORTS)/simulation.tap; exit 1; }
	@echo "$(CHECK_SEEDS) simulated runs passed"

simulation:
	@+$(SIMULATION_ASAN)
	$(BUILD)/asan/simulation $(or $(SEED),0) 1

soak-simulation: $(BUILD)/simulation
	$< 0 $(SOAK_SEEDS)
