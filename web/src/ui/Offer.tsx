import { Token_Role } from "@belay-run/sdk";
import { Button } from "@mantine/core";
import { Link } from "react-router";
import { may } from "../api/session";

/** A button that leads to a form. A viewer, who could not send it, is not offered it. */
export function Offer({ to, variant, children }: { to: string; variant?: string; children: string }) {
  return (
    may(Token_Role.OPERATOR) && (
      <Button component={Link} to={to} variant={variant}>
        {children}
      </Button>
    )
  );
}
