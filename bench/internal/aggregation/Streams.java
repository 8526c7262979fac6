import java.nio.charset.StandardCharsets;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The aggregation on Kafka Streams. It takes the whole input once to warm the JVM, then again under the measured
 * names. It uses the processor API, because the DSL's cache would swallow most of the outputs that the other sides write.
 *
 * <p>Arguments: brokers, input topic, group, output topic, warm-up output topic, state folder, records, threads.
 */
public class Streams {
    static final Serde<Long> DECIMAL = Serdes.serdeFrom(
        (topic, n) -> Long.toString(n).getBytes(StandardCharsets.US_ASCII),
        (topic, bytes) -> bytes == null ? null : Long.valueOf(new String(bytes, StandardCharsets.US_ASCII)));

    public static void main(String[] args) throws Exception {
        LongAdder handled = new LongAdder();
        try (KafkaStreams warm = start(args, args[2] + "-warm", args[4], handled::increment)) {
            while (handled.sum() < Long.parseLong(args[6])) {
                Thread.sleep(50);
            }
        }
        System.out.println("booting");
        AtomicBoolean started = new AtomicBoolean();
        Runnable onRecord = () -> {
            if (!started.get() && started.compareAndSet(false, true)) {
                System.out.println("started");
            }
        };
        try (KafkaStreams measured = start(args, args[2], args[3], onRecord)) {
            System.in.read();
        }
    }

    static KafkaStreams start(String[] args, String group, String output, Runnable onRecord) {
        Topology topology = new Topology()
            .addSource("amounts", Serdes.String().deserializer(), DECIMAL.deserializer(), args[1])
            .addProcessor("sum", () -> new Sum(onRecord), "amounts")
            .addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("sums"), Serdes.String(), DECIMAL).withCachingEnabled(), "sum")
            .addSink("totals", output, Serdes.String().serializer(), DECIMAL.serializer(), "sum");
        Properties config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("application.id", group);
        config.put("state.dir", args[5]);
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("num.stream.threads", args[7]);
        config.put("statestore.cache.max.bytes", 128 << 20);
        config.put("producer.compression.type", "lz4");
        config.put("producer.batch.size", 256 << 10);
        config.put("consumer.max.poll.records", 10000);
        KafkaStreams streams = new KafkaStreams(topology, config);
        streams.start();
        return streams;
    }

    static class Sum implements Processor<String, Long, String, Long> {
        final Runnable onRecord;
        ProcessorContext<String, Long> context;
        KeyValueStore<String, Long> sums;

        Sum(Runnable onRecord) {
            this.onRecord = onRecord;
        }

        @Override
        public void init(ProcessorContext<String, Long> context) {
            this.context = context;
            sums = context.getStateStore("sums");
        }

        @Override
        public void process(Record<String, Long> record) {
            onRecord.run();
            Long old = sums.get(record.key());
            long sum = (old == null ? 0 : old) + record.value();
            sums.put(record.key(), sum);
            context.forward(record.withValue(sum));
        }
    }
}
