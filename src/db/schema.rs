//! The tables, as Diesel sees them on both backends. The migrations explain the columns.

diesel::table! {
    use crate::db::sql_types::*;

    idempotency_keys (user_id, key) {
        user_id -> Text,
        key -> Text,
        request_hash -> Binary,
        status -> Nullable<Integer>,
        body -> Nullable<Binary>,
        content_type -> Nullable<Binary>,
        location -> Nullable<Binary>,
        claim_token -> Nullable<Uuid>,
        claim_deadline -> Timestamp,
        created_at -> Timestamp,
        headers -> Nullable<Binary>,
    }
}

diesel::table! {
    facts (name) {
        name -> Text,
        value -> Text,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    accounts (id) {
        id -> Uuid,
        name -> Text,
        created_at -> Timestamp,
        last_event_position -> BigInt,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    users (id) {
        id -> Uuid,
        account_id -> Uuid,
        role -> Text,
        name -> Text,
        phone -> Nullable<Text>,
        gateway_customer -> Nullable<Text>,
        created_at -> Timestamp,
        active -> Bool,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    tokens (id) {
        id -> Uuid,
        user_id -> Uuid,
        hash -> Binary,
        created_at -> Timestamp,
        revoked_at -> Nullable<Timestamp>,
        expires_at -> Nullable<Timestamp>,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    leases (id) {
        id -> Uuid,
        account_id -> Uuid,
        unit -> Text,
        rent -> BigInt,
        currency -> Text,
        due_day -> Integer,
        time_zone -> Text,
        starts_on -> Date,
        ends_on -> Nullable<Date>,
        bill_from -> Date,
        grace_days -> Nullable<Integer>,
        fee_flat -> Nullable<BigInt>,
        fee_basis_points -> Nullable<Integer>,
        fee_cap -> Nullable<BigInt>,
        balance -> BigInt,
        pending -> BigInt,
        entry_count -> BigInt,
        unbilled_from -> Date,
        bill_at -> Nullable<Timestamp>,
        created_at -> Timestamp,
        fees_at -> Nullable<Timestamp>,
        fee_rule_since -> Nullable<Timestamp>,
        fee_basis -> Text,
        fee_minimum -> Nullable<BigInt>,
        voided_at -> Nullable<Timestamp>,
        deposit -> BigInt,
        reminded_of -> Nullable<Date>,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    lease_tenants (tenant_id, lease_id) {
        lease_id -> Uuid,
        tenant_id -> Uuid,
        position -> Integer,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    rent_changes (lease_id, effective_on) {
        lease_id -> Uuid,
        effective_on -> Date,
        rent -> BigInt,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    recurring_charges (id) {
        id -> Uuid,
        lease_id -> Uuid,
        amount -> BigInt,
        description -> Text,
        category -> Nullable<Text>,
        starts_on -> Date,
        ends_on -> Nullable<Date>,
        created_at -> Timestamp,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    entries (lease_id, position) {
        id -> Uuid,
        lease_id -> Uuid,
        position -> BigInt,
        source -> Text,
        kind -> Text,
        amount -> BigInt,
        description -> Text,
        effective_on -> Date,
        period_on -> Nullable<Date>,
        payment_id -> Nullable<Uuid>,
        created_at -> Timestamp,
        category -> Nullable<Text>,
        account_id -> Uuid,
        posted_on -> Date,
        applies_to -> Nullable<Uuid>,
        unit -> Nullable<Text>,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    payments (id) {
        id -> Uuid,
        account_id -> Uuid,
        lease_id -> Uuid,
        user_id -> Uuid,
        origin -> Text,
        amount -> BigInt,
        currency -> Text,
        payment_method -> Text,
        gateway_customer -> Nullable<Text>,
        reference -> Nullable<Text>,
        idempotency_key -> Nullable<Text>,
        request_hash -> Nullable<Binary>,
        paid_on -> Date,
        created_at -> Timestamp,
        status -> Text,
        gateway_intent -> Nullable<Text>,
        decline_code -> Nullable<Text>,
        refunded -> BigInt,
        returned -> BigInt,
        needs_review -> Bool,
        resolved_by -> Nullable<Uuid>,
        check_at -> Nullable<Timestamp>,
        checks -> Integer,
        prepay -> Bool,
        due_on -> Nullable<Date>,
        settled_at -> Nullable<Timestamp>,
        return_code -> Nullable<Text>,
        return_url -> Nullable<Text>,
        open_sends -> Integer,
        applies_to -> Nullable<Uuid>,
        category -> Nullable<Text>,
        tenant_id -> Nullable<Uuid>,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    refunds (id) {
        id -> Uuid,
        payment_id -> Uuid,
        lease_id -> Uuid,
        amount -> BigInt,
        request_hash -> Nullable<Binary>,
        created_at -> Timestamp,
        status -> Text,
        gateway_refund -> Nullable<Text>,
        failure_code -> Nullable<Text>,
        needs_review -> Bool,
        resolved_by -> Nullable<Uuid>,
        check_at -> Nullable<Timestamp>,
        checks -> Integer,
        method -> Nullable<Text>,
        reference -> Nullable<Text>,
        account_id -> Uuid,
        open_sends -> Integer,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    unplaced (id) {
        id -> Text,
        gateway_intent -> Text,
        transfer_id -> Nullable<Uuid>,
        lease_id -> Nullable<Uuid>,
        amount -> Nullable<BigInt>,
        currency -> Nullable<Text>,
        reason -> Text,
        created_at -> Timestamp,
        settled_at -> Nullable<Timestamp>,
    }
}

diesel::table! {
    gateway_events (id) {
        id -> Text,
        created_at -> Timestamp,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    autopays (lease_id, tenant_id) {
        lease_id -> Uuid,
        tenant_id -> Uuid,
        payment_method -> Text,
        max_amount -> BigInt,
        next_on -> Date,
        run_at -> Timestamp,
        share -> Nullable<BigInt>,
        revisit_from -> Nullable<Date>,
        first_on -> Date,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    maintenance_requests (id) {
        id -> Uuid,
        account_id -> Uuid,
        lease_id -> Uuid,
        tenant_id -> Uuid,
        description -> Text,
        status -> Text,
        created_at -> Timestamp,
        closed_at -> Nullable<Timestamp>,
        note -> Nullable<Text>,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    messages (id) {
        id -> Uuid,
        account_id -> Uuid,
        phone -> Text,
        body -> Text,
        send_at -> Timestamp,
        tries -> Integer,
        created_at -> Timestamp,
        endpoint_id -> Nullable<Uuid>,
        event_id -> Nullable<Uuid>,
        last_error -> Nullable<Text>,
        given_up -> Bool,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    method_setups (id) {
        id -> Uuid,
        tenant_id -> Uuid,
        gateway_session -> Text,
        request_hash -> Nullable<Binary>,
        created_at -> Timestamp,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    events (number) {
        number -> BigInt,
        id -> Uuid,
        account_id -> Uuid,
        position -> Nullable<BigInt>,
        kind -> Text,
        data -> Text,
        created_at -> Timestamp,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    webhook_endpoints (id) {
        id -> Uuid,
        account_id -> Uuid,
        url -> Text,
        secret -> Text,
        after_event -> BigInt,
        created_at -> Timestamp,
        disabled_at -> Nullable<Timestamp>,
        quiet_until -> Nullable<Timestamp>,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    done_requests (id) {
        id -> Uuid,
        request_hash -> Binary,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    gateway_customers (id) {
        id -> Text,
        account_id -> Uuid,
    }
}

diesel::table! {
    use crate::db::sql_types::*;

    ended_methods (gateway_customer, payment_method) {
        gateway_customer -> Text,
        payment_method -> Text,
    }
}

diesel::allow_tables_to_appear_in_same_query!(events, messages, webhook_endpoints);

diesel::joinable!(lease_tenants -> users (tenant_id));
diesel::joinable!(tokens -> users (user_id));

diesel::allow_tables_to_appear_in_same_query!(tokens, users);
diesel::allow_tables_to_appear_in_same_query!(lease_tenants, users);
diesel::allow_tables_to_appear_in_same_query!(
    autopays,
    lease_tenants,
    leases,
    maintenance_requests,
    payments,
    refunds,
    unplaced,
);
