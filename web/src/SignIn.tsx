import { Button, Code, Container, Group, Stack, Text, TextInput, Title } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { signIn } from "./api/session";
import logo from "./logo.svg";
import { field } from "./ui/Ask";
import { Problem } from "./ui/Loaded";

export function SignIn({ linkProblem }: { linkProblem: unknown }) {
  const attempt = useMutation({ mutationFn: (fields: FormData) => signIn(field(fields, "token").trim()) });
  return (
    <Container component="main" size={440} pt="15vh">
      <title>Sign in · Belay</title>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          attempt.mutate(new FormData(event.currentTarget));
        }}
      >
        <Stack>
          <Group gap="sm">
            <img src={logo} alt="" width={36} />
            <Title order={1}>Sign in to Belay</Title>
          </Group>
          <TextInput name="token" type="password" label="Token" autoComplete="off" required />
          <Problem error={attempt.error ?? linkProblem} />
          <Button type="submit" loading={attempt.isPending}>
            Sign in
          </Button>
          <Text size="sm" c="dimmed">
            The first token is <Code>admin.token</Code> in the server's data folder. Or run <Code>belay console</Code> for a link
            that signs you in.
          </Text>
        </Stack>
      </form>
    </Container>
  );
}
