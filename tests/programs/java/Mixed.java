// Spends time in compiled Java methods, and in zlib below one of them.
import java.lang.management.ManagementFactory;
import java.util.Random;
import java.util.zip.Deflater;

public class Mixed {
    static final byte[] text = new byte[200_000];
    static final byte[] packed = new byte[400_000];

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static int handle(int request) {
        return fibonacci(22) + request;
    }

    static int pack(int size) {
        Deflater deflater = new Deflater(9);
        deflater.setInput(text, 0, size);
        deflater.finish();
        int packedSize = deflater.deflate(packed);
        deflater.end();
        return packedSize;
    }

    static long threadMs() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1_000_000;
    }

    public static void main(String[] arguments) {
        System.out.println(ProcessHandle.current().pid());
        Random random = new Random(1);
        for (int i = 0; i < text.length; i++) {
            text[i] = (byte) random.nextInt(16);
        }
        long sum = 0;
        for (long end = threadMs() + 400; threadMs() < end; ) {
            for (int request = 0; request < 100; request++) {
                sum += handle(request) + pack(4000);
            }
        }
        System.exit(sum > 0 ? 0 : 1);
    }
}
