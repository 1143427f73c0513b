// Spends time in compiled Java methods, and in zlib below one of them.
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

    public static void main(String[] arguments) {
        System.out.println(ProcessHandle.current().pid());
        Random random = new Random(1);
        for (int i = 0; i < text.length; i++) {
            text[i] = (byte) random.nextInt(16);
        }
        long sum = 0;
        for (int request = 0; request < 4000; request++) {
            sum += handle(request) + pack(2000);
        }
        System.exit(sum > 0 ? 0 : 1);
    }
}
