import groovy.json.JsonOutput
import groovy.json.JsonSlurper
import java.nio.channels.Channels
import java.nio.file.Files
import java.nio.file.Path
import java.util.concurrent.CompletableFuture
import java.util.concurrent.Executor
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicBoolean
import nextflow.Global
import nextflow.exception.ProcessUnrecoverableException
import nextflow.processor.TaskConfig
import nextflow.util.Duration
import nextflow.util.MemoryUnit
import org.slf4j.Logger
import org.slf4j.LoggerFactory

/** Tells `retrial decide` of one task's failures, and applies its decisions. It decides nothing itself. */
class RetrialAdapter {

    // Nextflow shows only the loggers that have its name.
    private static final Logger LOG = LoggerFactory.getLogger('nextflow.retrial')
    private static final List<String> AMOUNTS = ['memory', 'cpus', 'disk', 'time']
    private static final int LOG_BYTES = 1 << 20
    private static final int TAG_LENGTH = 100
    private static final int PATIENCE_MINUTES = 10
    private static final int SIGUSR2_STATUS = 140
    private static final AtomicBoolean HAS_NAMED_FOLDER = new AtomicBoolean()

    private final String name
    private final Map defaults
    /** The pipeline's own directives, which the decisions replace. */
    private final Map declared

    /** By retrial's count. Nextflow's includes aborts. */
    private int attempt = 1
    private int failures
    private Throwable lastError
    private String lastAction = 'terminate'

    RetrialAdapter(TaskConfig task, String defaults) {
        // Several tasks may have one tag, so the index is needed too.
        String tag = task.tag == null ? '' : printable(task.tag.toString().take(TAG_LENGTH)) + ' #'
        this.name = "${task.process}[${tag}${task.index}]"
        this.defaults = new JsonSlurper().parseText(defaults) as Map
        this.declared = (AMOUNTS + 'pod').collectEntries { key -> [key, task.getRawValue(key)] }
    }

    /** Nextflow caches the value, and `task.maxRetries` reads it before any failure. So the text is lazy. */
    static CharSequence errorStrategy(TaskConfig task, String defaults) {
        return "${-> action(task, defaults)}"
    }

    private static String action(TaskConfig task, String defaults) {
        if (task.previousException == null) {
            return 'terminate'
        }
        // A retry gets a copy of the task's config, and so the same adapter.
        if (task.retrialAdapter == null) {
            task.put('retrialAdapter', new RetrialAdapter(task, defaults))
        }
        return task.retrialAdapter.actionOnce(task)
    }

    /** Nextflow asks several times about one failure. */
    String actionOnce(TaskConfig task) {
        Throwable error = task.previousException
        if (!error.is(lastError)) {
            lastError = error
            // Nextflow launches no such task again, whatever the answer.
            boolean isFinal = [error, error.cause].any { cause -> cause in ProcessUnrecoverableException }
            lastAction = isFinal ? 'terminate' : decide(task)
        }
        return lastAction
    }

    private String decide(TaskConfig task) {
        try {
            Map reply = ask(task)
            // The progress display drops a task's line unless it has `NOTE:`.
            LOG.info('[{}] NOTE: retrial: {}', task.previousTrace?.get('hash') ?: '-', printable(reply.summary))
            if (reply.decision.action == 'retry') {
                prepareRetry(task, reply.decision.next)
            }
            return reply.decision.action
        } catch (Exception error) {
            String why = printable(error.message ?: error.toString())
            LOG.error('retrial could not decide on `{}`, so the run ends when its running tasks have: {}', name, why)
            return 'finish'
        }
    }

    private Map ask(TaskConfig task) {
        Path folder = Path.of('.retrial', 'nextflow', Global.session.runName)
        List<String> command = ['retrial', 'decide', "--state-dir=${folder}"]
        String context = task.executor == 'k8s' ? Global.session.config.k8s?.context : null
        if (context) {
            command << "--context=${context}"
        }
        String output = run(command, JsonOutput.toJson(plain(request(task))))
        Object reply = output.startsWith('{') ? new JsonSlurper().parseText(output) : null
        if (!reply?.decision?.action) {
            throw new IOException("`retrial decide` gave no decision: ${reply?.summary ?: output.take(TAG_LENGTH)}")
        }
        if (!HAS_NAMED_FOLDER.getAndSet(true)) {
            LOG.info('To see the failures of this run: retrial report {}', folder)
        }
        return reply
    }

    private Map request(TaskConfig task) {
        // A selector's map replaces that of all processes, so the two are merged here.
        Map settings = defaults + (Global.session.config.process?.ext?.retrial ?: [:]) + (task.ext.retrial ?: [:])
        Map limits = AMOUNTS.collectEntries { key -> [key, task.getResourceLimit(key)] }
        failures++
        return settings + amountsOf(task) + ending(task) + pod(task) + [
            task: name,
            group: task.process,
            launch: "${task.hash ?: 'unsubmitted'}-${failures}",
            log: logIn(task.workDir),
            nextAttempt: declaredAmounts(task, attempt + 1),
            resourceLimits: limits + (settings.resourceLimits ?: [:]),
        ]
    }

    private static Map amountsOf(TaskConfig task) {
        return [memory: task.memory, cpus: task.hasCpus() ? task.cpus : null, disk: task.disk, time: task.time]
    }

    /** What the pipeline's closures, such as `{ 6.GB * task.attempt }`, give at that attempt. */
    private Map declaredAmounts(TaskConfig task, int at) {
        TaskConfig copy = task.clone().setContext(task.getBinding().clone())
        copy.putAll(declared + [attempt: at])
        try {
            return amountsOf(copy)
        } catch (Exception error) {
            // A closure need not provide for an attempt that the pipeline's own strategy would never make.
            LOG.debug("`${name}` declares no resources for attempt ${at}", error)
            return [:]
        }
    }

    private static Map ending(TaskConfig task) {
        Throwable error = task.previousException.cause ?: task.previousException
        Integer status = task.exitStatus == Integer.MAX_VALUE ? null : task.exitStatus
        Long ran = task.previousTrace?.get('realtime')
        // Nextflow's two ways of enforcing `time`: its own timer, and a signal that it asks Slurm to send 30 s early.
        boolean isLate = error.message?.startsWith('Process exceeded running time limit') ||
            (task.executor == 'slurm' && status == SIGUSR2_STATUS && task.time != null)
        return [
            exitStatus: status,
            terminationReason: isLate ? 'TimeLimitExceeded' : null,
            // The task's name is taken out, since retrial looks for a cause in the message.
            message: status ? null : (error.message ?: error.toString()).replace("`${task.name}`", "`${task.process}`"),
            runTime: ran > 0 ? new Duration(ran) : null,
        ]
    }

    private static Map pod(TaskConfig task) {
        String id = task.previousTrace?.get('native_id')
        if (task.executor != 'k8s' || !id) {
            return [:]
        }
        return [(k8sConfig().useJobResource() ? 'job' : 'pod'): id, namespace: k8sConfig().getNamespace()]
    }

    /** The executor's own view of the scope `k8s`, whose defaults differ between versions. It is a Map too. */
    private static Object k8sConfig() {
        return Global.session.executorFactory.executors.values().find { executor -> executor.name == 'k8s' }.k8sConfig
    }

    /** Only `.command.log` has a scheduler's messages, but not every executor writes it. */
    private static String logIn(Path folder) {
        if (folder == null) {
            return null
        }
        return tail(folder.resolve('.command.log')) ?:
            ['.command.out', '.command.err'].collect { file -> tail(folder.resolve(file)) }.join('') ?: null
    }

    /** The file may be in a bucket, where retrial could not read it. */
    private static String tail(Path file) {
        if (!Files.isRegularFile(file)) {
            return ''
        }
        try {
            return Files.newByteChannel(file).withCloseable { channel ->
                if (channel.size() > LOG_BYTES) {
                    channel.position(channel.size() - LOG_BYTES)
                }
                new String(Channels.newInputStream(channel).readNBytes(LOG_BYTES), 'UTF-8')
            }
        } catch (IOException | UnsupportedOperationException error) {
            LOG.warn('retrial decides without {}: {}', file.toUri(), printable(error.toString()))
            return ''
        }
    }

    private void prepareRetry(TaskConfig task, Map next) {
        attempt = next.attempt
        Map sizes = next.resources
        MemoryUnit disk = sizes.diskBytes ? new MemoryUnit(sizes.diskBytes as long) : null
        // The failed task has cached its amounts. `put` would drop them, and the trace would show the new ones.
        task.getTarget().putAll([
            memory: sizes.memoryBytes ? new MemoryUnit(sizes.memoryBytes as long) : null,
            cpus: sizes.millicpus ? Math.ceil(sizes.millicpus / 1000) as int : null,
            disk: disk && task.diskResource?.type ? [request: disk, type: task.diskResource.type] : disk,
            time: sizes.timeMs ? new Duration(sizes.timeMs as long) : null,
        ])
        if (task.executor == 'k8s') {
            place(task, next)
        }
        // retrial has applied its own budgets.
        task.put('maxRetries', Integer.MAX_VALUE)
        task.put('maxErrors', -1)
        // A process handles one failure at a time. Counting from the task's end lets the waits overlap.
        long now = System.currentTimeMillis()
        long waited = Math.max(0, now - (task.previousTrace?.get('complete') ?: now))
        Thread.sleep(Math.max(0, next.delayMs - waited))
    }

    /** Each of these pod options replaces the pipeline's own, and so has to include it. */
    private void place(TaskConfig task, Map next) {
        task.put('pod', declared.pod)
        List options = [] + (task.get('pod') ?: [])
        Object own = k8sConfig().getPodOptions() + task.podOptions
        if (next.avoidNodes) {
            // Kubernetes allows one value in each requirement on a field.
            List fields = next.avoidNodes.collect { node -> [key: 'metadata.name', operator: 'NotIn', values: [node]] }
            String key = 'preferredDuringSchedulingIgnoredDuringExecution'
            Map affinity = plain(own.affinity ?: [:])
            Map nodes = affinity.nodeAffinity ?: [:]
            nodes[key] = (nodes[key] ?: []) + [[weight: 100, preference: [matchFields: fields]]]
            options << [affinity: affinity + [nodeAffinity: nodes]]
        }
        if (next.nodeSelector) {
            options << [nodeSelector: (own.nodeSelector?.toSpec() ?: [:]) + next.nodeSelector]
        }
        if (next.tolerations) {
            List added = next.tolerations.collect { one ->
                String operator = one.value == null ? 'Exists' : 'Equal'
                [key: one.key, operator: operator, value: one.value, effect: one.effect, tolerationSeconds: one.seconds]
            }
            (own.tolerations - task.podOptions.tolerations + added).each { one -> options << [toleration: one] }
        }
        task.put('pod', options)
    }

    /** No shell is involved, and all that a task can influence goes by standard input. */
    private static String run(List<String> command, String input) {
        Process process
        try {
            process = new ProcessBuilder(command*.toString()).start()
        } catch (IOException error) {
            throw new IOException("put `retrial` on the PATH of Nextflow (${error.message})", error)
        }
        Executor threads = { work -> Thread.startDaemon { work.run() } }
        // If this fails, retrial has ended early, and says why itself.
        CompletableFuture.runAsync({ process.outputStream.withWriter('UTF-8') { to -> to << input } }, threads)
        List<CompletableFuture> texts = [process.inputStream, process.errorStream].collect { stream ->
            CompletableFuture.supplyAsync({ stream.getText('UTF-8') }, threads)
        }
        if (!process.waitFor(PATIENCE_MINUTES, TimeUnit.MINUTES)) {
            process.destroyForcibly()
            throw new IOException("`retrial decide` gave no answer in ${PATIENCE_MINUTES} minutes")
        }
        String complaints = texts[1].get().trim()
        if (process.exitValue() != 0) {
            throw new IOException("`retrial decide` exited with ${process.exitValue()}: ${complaints}")
        }
        complaints.eachLine { line -> LOG.warn('retrial: {}', printable(line)) }
        return texts[0].get()
    }

    /** A deep copy that JSON can hold. Nextflow's own way of writing amounts would round them. */
    private static Object plain(Object value) {
        switch (value) {
            case Map: return value.collectEntries { key, inner -> [key.toString(), plain(inner)] }
            case Collection: return value.collect { inner -> plain(inner) }
            case MemoryUnit: return "${value.toBytes()} B".toString()
            case Duration: return "${value.toMillis()}ms".toString()
            case [null]: case Number: case Boolean: return value
            default: return value.toString()
        }
    }

    /** One line, without control characters or half a surrogate pair. */
    private static String printable(String text) {
        return text.replaceAll(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]+/, ' ').trim()
    }

}
